"""A site's own Prometheus, past and live."""
