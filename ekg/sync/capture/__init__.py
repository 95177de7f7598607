"""Reads from each source as little as will show what changed. One file for each way of doing that."""
