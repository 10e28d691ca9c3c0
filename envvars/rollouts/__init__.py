"""Canary rollouts.

A rollout's change is not in the history until it is promoted. It is kept beside the head as a
candidate, and published on top of whichever revision is current. So other writes go on,
and reach canaries too, and a rollback leaves no revision to undo.
"""
