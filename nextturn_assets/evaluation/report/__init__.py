"""A comparison as one web page."""
