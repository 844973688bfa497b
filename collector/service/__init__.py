"""The daemon: it gives the engine a thread, a clock, a store and its sockets."""
