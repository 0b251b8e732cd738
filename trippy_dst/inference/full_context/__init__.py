"""Inference for TripPy and task-conditioned BERT, which encode the full context in each turn. No torch is needed."""
