"""Taking an artefact out of an image, or swapping it for that of another."""
