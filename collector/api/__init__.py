"""The HTTP surface: routes, metrics and the web page."""
