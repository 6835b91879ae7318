"""The multi-view model with a transform, an activation or an optimiser of one's own."""
