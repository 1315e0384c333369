"""What `nextturn_assets` offers to Python programs."""
