"""The MultiWOZ ontology, schema and dataset versions."""
