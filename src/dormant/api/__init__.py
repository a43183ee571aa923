"""The public functions. Each one builds a request and passes it to one `run_` function."""
