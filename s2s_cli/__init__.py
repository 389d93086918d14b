"""From a file of sentence pairs to a trained, scored translator."""
