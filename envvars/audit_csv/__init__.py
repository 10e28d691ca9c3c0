"""The audit log as CSV."""
