"""Tokens, prices and cache rules."""
