"""Shortcuts made of real content: find the fast features, weigh the signs, and name them."""
