"""Whether a strategy really helped: A/B sessions, and tasks run under each arm."""
