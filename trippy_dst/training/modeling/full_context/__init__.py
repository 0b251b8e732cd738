"""The full-context method, which recipes call `paper`: TripPy, BERT-DST and task-conditioned BERT."""
