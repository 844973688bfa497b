"""Whether the network failed a job: the ports that it used, what their history holds, and what follows from that."""
