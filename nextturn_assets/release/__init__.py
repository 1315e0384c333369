"""Release folders: writing, keeping, verifying, comparing and publishing them."""
