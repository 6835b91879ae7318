"""Which rows of the table of evidence look artificial."""
