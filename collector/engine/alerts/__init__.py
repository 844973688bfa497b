"""From faults to alerts: their lifecycle, reach, drain advice, and the health that they imply."""
