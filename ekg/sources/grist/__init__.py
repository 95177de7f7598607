"""Grist documents, on a server or in a .grist file."""
