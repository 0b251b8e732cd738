"""Latency and throughput benchmarks, with ConvLab's TripPy as the baseline."""
