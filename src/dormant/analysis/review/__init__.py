"""The `review` command: estimate the risk of a change, and report what its author should check.

`command` resolves the request, `classification` and `change` read the changed files, and
`reviewer` runs the rules of `rules` and applies the `gate`.
"""
