# Test speakers are never heard in training: the corpus's published folds where it has them,
# otherwise one speaker out up to ten speakers, and five groups of speakers beyond.
# Utterances with no named speaker are in no fold.
kind: speakers
validation_share: 0.2 # of each training fold's speakers, for calibration and for choosing an epoch
