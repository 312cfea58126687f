# @package model
# The views help a classifier, but their clusters follow the emotions less closely.
pooling: mean_deviation
# Clustering has no copies to pay for, so it can afford a third leak rate.
leak_rates: [1.0, 0.3, 0.08]
