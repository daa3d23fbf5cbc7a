"""Capture, import, rewriting, evaluation and pruning, as the front ends call them."""
