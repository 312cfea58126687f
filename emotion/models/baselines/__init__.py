"""The classifiers of single frames with which the MESLiN paper compares its own."""
