"""The ways in: agents, gNMI, recordings, a host's own readers, and job lists."""
