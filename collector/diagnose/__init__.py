"""The fabric stage: findings and the graph in, one fault each out."""
