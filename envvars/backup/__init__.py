"""Backup to one encrypted file, and restore from it, both while the servers run."""
