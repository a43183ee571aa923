"""Run a command on several repositories, and merge the results into one ranking."""
