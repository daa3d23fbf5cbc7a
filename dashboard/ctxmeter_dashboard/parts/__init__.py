"""What pages are built from. All captured text reaches the browser through these, as text."""
