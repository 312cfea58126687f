# A CSV file, an .xlsx workbook or JSON Lines with path, label, speaker and optionally split, channel, start and end.
defaults:
  - shared/labels@_here_
  - _self_

kind: table
path: null
root: null # where relative paths start; null is the table's folder
encoding: null # null reads UTF-8, UTF-16 and Western European Windows text
sheet: null # a workbook's sheet, a list of sheets, or all; null is its only sheet with a table
first_channel: null # 0 or 1: the number of the first channel; null is 0 if the channel column holds a 0
shared_speakers: false # true: one name is one person in all corpora; or a list of the corpora in which it is
columns: # a column's name if it is not a usual one, or false to ignore the column
  path: null
  label: null # or one column for each rater, as in [r1,r2,r3]
  ratings: null # numeric columns, as in [arousal,valence]; or each rater's, as in {arousal:[a1,a2],valence:[v1,v2]}
  rater: null # false also keeps rows of the same audio apart
  corpus: null
  speaker: null
  split: null
  channel: null
  start: null
  end: null
  duration: null
