"""Views and statistics of pixels, which the scan reads a batch at a time."""
