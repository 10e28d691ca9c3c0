"""Review: in a protected application a change waits, as a proposal, for another person."""
