"""The repair loop: what was done to a cable, and the soak that follows."""
