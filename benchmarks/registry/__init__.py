"""From names to systems and metrics, and whether each can run here."""
