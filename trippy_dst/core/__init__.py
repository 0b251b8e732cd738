"""Dialogue, schema and prediction types, value normalization, errors and JSON I/O."""
