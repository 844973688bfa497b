"""A whole InfiniBand fabric: from UFM Telemetry, from an in-band sweep, or from saved diagnostics."""
