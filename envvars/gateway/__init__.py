"""`A/stream/`: one change stream for each server process, fanned out to any number of listeners."""
