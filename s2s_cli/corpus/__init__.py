"""Files to clean, aligned pairs."""
