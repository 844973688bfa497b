"""The whole data directory as one archive, and back again."""
