"""Altered copies of clips."""
