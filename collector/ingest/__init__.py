"""The ways in: the gRPC server, gNMI and recordings."""
