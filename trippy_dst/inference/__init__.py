"""Model loading, tokenization, ONNX Runtime inference and decoding. Needs no torch."""
