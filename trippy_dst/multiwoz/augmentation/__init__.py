"""Value substitution and typing noise for MultiWOZ dialogues."""
