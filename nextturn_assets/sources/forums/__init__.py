"""Forum sources, with one module for each format."""
