"""The checks that only tables have."""
