"""Speech emotion recognition as a reproducible pipeline."""
