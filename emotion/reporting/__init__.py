"""Pages, charts and plots."""
