"""The rules of the followups dataset, one module a stage."""
