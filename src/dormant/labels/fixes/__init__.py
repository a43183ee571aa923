"""Find the commits that fixed a bug. The entry point is `search.search_fixes`.

`evidence` collects the reasons to treat a commit as a fix: messages (`classification`), tracker
links (`tracker_links`) and settings. `diffs` then checks that the commit changed selected code.
"""
