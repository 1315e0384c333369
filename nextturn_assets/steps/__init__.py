"""Work on text that any recipe may use."""
