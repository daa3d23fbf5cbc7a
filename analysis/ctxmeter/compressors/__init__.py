"""Pure functions that shrink a tool's output. `router` chooses among them."""
