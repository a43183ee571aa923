"""The features of each line of code in a release: its text, and the commit that wrote it."""
