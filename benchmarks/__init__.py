"""Measurements of accuracy and cost. Run each as `python -m benchmarks.NAME`."""
