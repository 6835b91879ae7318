"""Every interval and bound, in one place."""
