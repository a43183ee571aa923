"""The `explain` command: the risk, passages, units and past bugs of one file."""
