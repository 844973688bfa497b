"""The repair loop: what was done to a cable, the soak that follows, and where each module has sat."""
