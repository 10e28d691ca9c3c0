"""Where a target goes: into a file, into Python processes, or into a restarted command."""
