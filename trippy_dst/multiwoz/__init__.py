"""Training data of the bundled MultiWOZ model: label repair, data augmentation and synthetic dialogues."""
