"""One module per kind of alert."""
