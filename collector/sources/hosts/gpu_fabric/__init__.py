"""A host's place in its NVLink fabric: its GPUs' links and registration, and the services that they need."""
