"""Training data of the schema-guided model: a mixture of corpora with augmented schemas and dialogues."""
