"""Evidence for each candidate, from the rows that confirm."""
