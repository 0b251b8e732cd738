"""The streaming method, which recipes call `streamed`."""
