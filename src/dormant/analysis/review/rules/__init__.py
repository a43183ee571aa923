"""The review rules, one in each module. `protocol` defines them, and `registry` lists them.

The registry is also imported to validate options and to format a cached review, which need no
numpy. A rule's module therefore imports its heavy dependencies inside its functions.
"""
