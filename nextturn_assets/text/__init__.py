"""Measurements of text: language, token counts and seeded order."""
