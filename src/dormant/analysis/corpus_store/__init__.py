"""The stored form of a corpus: a directory with a catalogue, and an optional copy in MongoDB.

`research.corpus` builds a corpus. The storage is here because `evaluate` reads corpora too.
"""
