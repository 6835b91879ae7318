"""Tables whose columns are the features."""
