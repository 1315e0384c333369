"""A project: its settings, its datasets' plans, and the care of its data folder."""
