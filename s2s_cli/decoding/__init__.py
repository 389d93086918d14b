"""From a model folder and sentences to translations."""
