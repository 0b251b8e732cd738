"""An invented town for the bundled model. Its settings serve the MultiWOZ database too."""
