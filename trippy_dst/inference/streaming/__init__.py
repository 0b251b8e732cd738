"""Inference with the streaming encoder, which encodes each turn once against a KV cache."""
