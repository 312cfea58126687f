# Several corpora as one. 'data=[emodb,ravdess]' chooses this config and fills `corpora`.
defaults:
  - shared/labels
  - _self_

kind: several
path: null # a folder with a subfolder of each name, for the corpora that have no path of their own
shared_speakers: false # true: one name is one person in all corpora; or a list of the corpora in which it is
columns:
  ratings: null # the ratings to use, as in [arousal,valence]; null: those that all the corpora have
corpora: {} # each corpus's own settings, as in data.corpora.emodb.path=FOLDER
