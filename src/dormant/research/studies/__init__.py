"""The experiments of the snoring paper and the infrastructure-as-code (IaC) paper, on any data.

`command` is the entry point. `snoring` and `iac` plan each experiment's tasks, `tasks` executes
them, and `snoring_tables` and `iac_tables` aggregate the scores into each paper's tables.
"""
