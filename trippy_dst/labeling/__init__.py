"""Gate and span labels derived from dialogue states."""
