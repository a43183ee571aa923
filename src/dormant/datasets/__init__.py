"""Defect tables at every grain: building them, their as-of views, and reading and writing them."""
