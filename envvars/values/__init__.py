"""What a variable is, and reading them now and in the past. Nothing here writes."""
