"""Data out: the rows, and the files and spans that they become."""
