"""The work of each command that reads a repository or a table.

A command's `run_` function is in the module with its name, or in `command` of the package with its
name. The request and the result are in that module too, unless the package has the modules
`request` and `result`. `report` is in `reports`, and `audit`, `collect`, `score`, `corpus` and
`study` are in `research`.
"""
