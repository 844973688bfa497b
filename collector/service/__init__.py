"""The config, the engine's thread, and the daemon's port side and fabric side."""
