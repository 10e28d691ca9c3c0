"""The fault suite. docs/faults.md has the method."""
