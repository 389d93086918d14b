"""The command line. Each command parses, calls one function and prints; heavy imports wait until then."""
