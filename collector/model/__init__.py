"""The vocabulary that every stage shares: counters, samples, findings and alerts."""
