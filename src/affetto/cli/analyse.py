"""Commands that compare results."""

COMMANDS: list = []
