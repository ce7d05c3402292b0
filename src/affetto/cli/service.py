"""Commands for a model in service."""

COMMANDS: list = []
