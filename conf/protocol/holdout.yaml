# Repeated, stratified random splits of utterances. Speakers are shared between training and test.
kind: holdout
repeats: 20
test_share: 0.3
validation_share: 0.2
