"""Running the same tasks under several strategies."""
