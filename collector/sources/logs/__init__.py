"""Logs: lines in, events out."""
