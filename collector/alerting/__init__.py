"""What happens to an alert outside the engine: the ledger, silences and notifications."""
