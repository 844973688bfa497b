"""The platform, the kernel and the GPU driver: what GPUDirect needs of a host beside its PCI tree."""
