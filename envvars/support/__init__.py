"""What any layer may use: metrics, the base of commands, progress lines and sweeping."""
