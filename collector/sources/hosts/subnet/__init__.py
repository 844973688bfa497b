"""The subnet manager as a host sees it, and its ports' partitions."""
