"""The analysis of one session, in plain Python and in time linear in its calls."""
