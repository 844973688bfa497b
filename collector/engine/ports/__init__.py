"""The port stage: raw counters in, signals and findings out. It sees only its own devices."""
