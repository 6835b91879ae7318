"""The files of a folder or an archive as one list of names, so that both are read alike."""
