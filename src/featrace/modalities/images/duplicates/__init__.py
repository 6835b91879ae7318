"""Near-copies: an index proposes pairs, and their aligned pixels decide."""
