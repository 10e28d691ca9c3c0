"""The one write path: `commit()`, and the pure `plan()` that it carries out."""
