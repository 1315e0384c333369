"""The graph of stages, what is stale in it, and the process that computes it."""
