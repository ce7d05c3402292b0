"""Looking at a corpus, listening to a model's errors, and explaining its answers."""
