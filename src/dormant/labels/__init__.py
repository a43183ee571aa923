"""Build the ledger of defects, each with the date on which it became known.

`fixes` finds the commits that fixed a bug, and `szz` traces each to its origin. `ledger` combines
them into the releases that contained each defect, and `dormancy` estimates what is still unknown.
"""
