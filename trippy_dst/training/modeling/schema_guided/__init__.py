"""The schema-guided method in torch: its network and training features."""
