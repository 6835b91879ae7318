"""One cue for the many candidates that it sets off."""
