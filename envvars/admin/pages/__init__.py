"""The core pages. `routes` registers them."""
