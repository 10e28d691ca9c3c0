"""Which process has which revision: reports, instances, and waiting for delivery."""
