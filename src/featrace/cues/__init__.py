"""Finding cues: propose, confirm, flag, merge, describe, edit. `scan` runs them in turn."""
