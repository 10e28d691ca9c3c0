"""The DRF API: what all routes share, and the routes of the core."""
