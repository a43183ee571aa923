"""The SZZ algorithm, which traces a fix back to its origin: the commit that introduced the bug.

`origins` runs the steps. `candidates` collects the commits that could be the origin, using
`signals`, and `variants` selects among them, unless the fix's message cites one (`messages`).
`corrections` then applies the user's corrections. `commits` runs SZZ on arbitrary commits.
"""
