"""Prompts, answers, scores, model loss and the leak audit."""
