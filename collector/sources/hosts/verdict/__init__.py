"""The verdicts of `inspect`."""
