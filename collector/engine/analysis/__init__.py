"""Reasoning that several detectors share."""
