"""Shards and diagnosers, joined by NATS JetStream at the seam between the two stages."""
