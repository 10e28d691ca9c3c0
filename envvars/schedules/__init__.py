"""Schedules: a change at a given time, or for a while."""
