"""Text that people and tools write: YAML, tables, names and secrets."""
