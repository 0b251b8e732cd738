"""Labels, torch networks, the training loop and export. Networks need the `train` extra."""
