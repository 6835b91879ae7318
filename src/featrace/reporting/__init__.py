"""Figures, HTML and terminal text, from a Run alone."""
