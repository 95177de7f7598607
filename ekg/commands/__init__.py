"""What each command computes. Only `ekg.cli` prints."""
