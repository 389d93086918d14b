"""`s2s serve`: translation over HTTP."""
