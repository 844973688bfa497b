"""The running program: wiring, the process, the HTTP server and reloads."""
