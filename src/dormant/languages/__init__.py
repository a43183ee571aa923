"""Decide which files are source code, which of their lines are code, and where their units are.

A unit is a named part of a file, such as a function or an Ansible task.

    registry.py     lists every language, and detects the language of a file
    base.py         `Language`, the interface that the other packages use
    definitions/    the string syntax, comment syntax and grammar of each language
    selection/      the rules that exclude tests, vendored files and generated files
    queries/        the tree-sitter queries that find each language's units and tests

The other modules are the mechanisms that the definitions share: lexing, parsing and naming.
"""
