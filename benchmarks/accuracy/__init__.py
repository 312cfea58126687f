"""Scores and error rates of the models, the checks and the intervals."""
