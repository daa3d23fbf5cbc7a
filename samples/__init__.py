"""Scripted sample sessions, and their generator."""
