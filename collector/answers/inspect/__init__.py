"""The reply of `inspect`: what the detectors prove, and the doubts that only a saved reading raises."""
