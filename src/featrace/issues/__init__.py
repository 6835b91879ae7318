"""What a check reports: issues, their evidence and their interventions."""
