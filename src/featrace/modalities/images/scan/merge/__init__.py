"""One artefact for the many candidates that it sets off."""
