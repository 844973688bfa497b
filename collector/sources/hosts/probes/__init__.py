"""UDP probes between host agents: who probes whom, and what the probes show."""
