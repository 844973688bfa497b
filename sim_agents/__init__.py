"""A simulated GPU fabric and its agents. It shares no detection maths with the collector."""
