"""The checks that only images have."""
