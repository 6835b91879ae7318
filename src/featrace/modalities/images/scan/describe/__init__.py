"""What an artefact is, from its carriers beside other images, and the editor that fits it."""
