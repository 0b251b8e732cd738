"""Epoch sampling, data augmentation and batch collation."""
