"""Candidates, from the rows that discover."""
