"""Importing transcripts and saved traffic. It can be repeated: what was read before is skipped."""
