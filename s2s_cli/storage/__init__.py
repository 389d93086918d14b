"""Model folders and run folders on disk."""
