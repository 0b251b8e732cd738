"""Readers that turn each data format into `Dialogue` objects."""
