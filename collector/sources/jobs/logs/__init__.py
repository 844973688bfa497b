"""What a job printed: files in, recognised lines and a map of its ranks out. Nothing here judges."""
