"""From a config to a finished run. `run.train` is the entry."""
