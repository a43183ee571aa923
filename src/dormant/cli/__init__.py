"""The command line. Each command builds a request, runs it, and formats the result."""
