"""Learners, the effect of an intervention on them, and mitigations."""
