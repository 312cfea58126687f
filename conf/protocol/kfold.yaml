# Stratified folds of utterances. Speakers are shared between training and test.
kind: kfold
folds: 10
validation_share: 0.2
