"""Readers of a host's NICs and NVLinks, and the agent that streams them."""
