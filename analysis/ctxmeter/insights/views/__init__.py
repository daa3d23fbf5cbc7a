"""The figures for a selection of calls, worked out with Polars from the stored analyses."""
