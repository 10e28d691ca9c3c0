"""The bases that the routes and pages of the core and of every feature share."""
