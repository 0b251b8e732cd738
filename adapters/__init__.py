"""Conversion between the tracker's types and ConvLab's formats for acts, states and histories."""
