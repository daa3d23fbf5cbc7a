"""Policies that choose edits, and the editor that drives them for the what-if and the live proxy alike."""

from ctxmeter.strategies.policy import Options
from ctxmeter.strategies.table import OFF, Strategy, parse

__all__ = ["OFF", "Options", "Strategy", "parse"]
