"""What an artefact is, from images with and without it, and the editor that fits it."""
