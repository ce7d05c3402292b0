"""Figures, the report page and model cards."""
