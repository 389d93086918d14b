"""`s2s report`: one self-contained page about runs."""
