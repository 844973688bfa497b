"""What devices say beside their counters: their settings, and the kernel logs of hosts."""
