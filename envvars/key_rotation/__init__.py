"""Replacing a key of the keyring, or the key of one application, with no downtime."""
