"""What the fabric stage knows: the graph, the order of samples, and the recent past."""
