"""The two papers' experiments, and the steps from one of them to the default."""
