"""Corpora, and the manifest that each becomes."""
