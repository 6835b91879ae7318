"""Which remedies are tried, and which one is recommended."""
