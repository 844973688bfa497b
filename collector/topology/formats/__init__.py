"""One reader per kind of topology file. Each adds what it finds to a `Cabling`."""
