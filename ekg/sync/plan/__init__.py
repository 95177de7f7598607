"""Decides what to change. No other package touches the scratch tables."""
