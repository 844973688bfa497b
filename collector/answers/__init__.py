"""Answers to operators' questions, worked out from copies of the fabric and from stored alerts."""
