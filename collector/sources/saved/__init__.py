"""Saved files and tool output, read with the parsers of the other sources."""
