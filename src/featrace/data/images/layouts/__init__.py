"""What a source is: which files are its images, and where their labels and splits stand."""
