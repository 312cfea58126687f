# @package model
# The views help a classifier, but their clusters follow the emotions less closely.
pooling: mean_deviation
