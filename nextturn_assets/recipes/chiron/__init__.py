"""The rules of the chiron dataset, one module a stage."""
