"""Rotations: two database users take turns, and the old one is locked on proof."""
