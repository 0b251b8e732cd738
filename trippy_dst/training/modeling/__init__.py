"""The torch modules, training features and losses of each method."""
