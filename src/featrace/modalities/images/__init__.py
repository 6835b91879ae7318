"""Images. Nothing else in the audit knows of pixels."""
