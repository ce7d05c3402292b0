"""Bundles, and the recognizer that answers with one."""
