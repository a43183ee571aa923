"""Collect, score and mine many repositories, by the method of Dalla Palma et al.

`collect` and `score` implement the commands of those names, and `command` implements
`dormant corpus`. The stored form of a corpus is in `analysis.corpus_store`.
"""
