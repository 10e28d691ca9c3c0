"""The routes of the core, and the list that gathers each feature's."""
