"""A console chat: tracker, policy and NLG over a database."""
