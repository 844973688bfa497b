"""The PCI tree, from lspci or from sysfs, and what it says of each adapter."""
