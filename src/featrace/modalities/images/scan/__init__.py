"""The scan for artefacts: marks, patterns and processing that are correlated with a class."""
