"""Alerts from birth to expiry: lifecycle, silences, storage and notification."""
