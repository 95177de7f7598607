"""Carries a change set out."""
