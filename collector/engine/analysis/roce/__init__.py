"""What no single setting of RoCE shows: a pinned GID, the lossless class from end to end, and routes."""
