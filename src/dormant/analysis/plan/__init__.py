"""The command `plan`: the passages with the most expected bugs for their reading cost."""
