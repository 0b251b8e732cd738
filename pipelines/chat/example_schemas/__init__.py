"""The schemas that `chat --schema NAME` selects by name."""
