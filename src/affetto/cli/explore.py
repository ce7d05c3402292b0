"""Commands that show a corpus, and what a model hears."""

COMMANDS: list = []
