# Each corpus is tested in turn by a model that learned from the others.
kind: corpora
validation_share: 0.2 # of the training speakers, where no training corpus can be spared for validation
