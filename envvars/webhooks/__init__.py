"""Webhooks: signed messages with key names and no values. MongoDB holds the queue."""
