"""Samples as matrices, with a row for each."""
