"""Answers to operators' questions, worked out from one view of a fabric, with or without a daemon."""
