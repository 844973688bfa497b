"""RoCE's settings on a host, from saved output, from sysfs and from the programs of a live host."""
