"""The fabric graph, its file formats and its reference designs."""
