"""Inference for the schema-guided method, whose slot queries are computed from descriptions."""
