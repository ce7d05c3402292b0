"""Splits, the audit, the evaluation loop and its scores."""
