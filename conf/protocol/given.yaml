# The table's `split` column: train, test and, optionally, validation.
kind: given
validation_share: 0.2 # used where no row is marked validation
