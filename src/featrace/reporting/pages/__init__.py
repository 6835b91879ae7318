"""One module for each kind of run: the figures and values that its templates show."""
