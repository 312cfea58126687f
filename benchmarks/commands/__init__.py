"""The time and memory of whole commands."""
