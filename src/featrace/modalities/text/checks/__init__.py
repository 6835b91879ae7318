"""The checks that only texts have."""
