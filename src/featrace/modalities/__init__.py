"""Kinds of sample: how each is read, encoded, matched, edited and shown."""
