"""Shared groups. Merging them and spreading their changes is the write path's own work."""
