"""Corpora as manifests, and their audit, splits and batches."""
