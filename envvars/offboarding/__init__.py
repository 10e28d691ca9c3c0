"""What one person can reach and has seen, and ending their access."""
