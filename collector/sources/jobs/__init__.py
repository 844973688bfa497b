"""Job lists from a scheduler."""
