"""Subscriptions to switches over gNMI, and the vendor profiles that map their paths to the catalogue."""
