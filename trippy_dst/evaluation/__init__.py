"""Metrics, analyses and reports of a tracker on labelled dialogues, and the label audit of a corpus."""
