"""Groups of samples that are not independent, which no column names."""
