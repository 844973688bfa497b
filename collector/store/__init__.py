"""What outlives the process, in SQLite. docs/compatibility.md describes the formats."""
