"""The graph as Dagster assets, checks, jobs and a schedule."""
