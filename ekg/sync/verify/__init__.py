"""Compares the graph itself with a fresh load."""
