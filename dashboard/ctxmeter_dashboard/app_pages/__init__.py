"""One module for each page, named for what the reader sees."""
