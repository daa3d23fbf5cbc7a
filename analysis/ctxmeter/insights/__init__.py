"""What the stored calls cost, why, and what would have saved it."""
