"""ONNX export, pruning, quantization, calibration and checkpoint conversion."""
