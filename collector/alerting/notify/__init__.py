"""Push alerts to Alertmanager and to webhooks."""
