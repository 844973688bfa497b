"""Fabricwatch's collector. Every module is private; docs/compatibility.md lists what is public."""
