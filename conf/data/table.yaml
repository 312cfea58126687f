# A CSV file or .xlsx workbook with the columns path, label, speaker and optionally split, start and end.
defaults:
  - shared/labels
  - _self_

kind: table
path: null
root: null # where relative paths start; null is the table's folder
encoding: null # null reads UTF-8, UTF-16 and Western European Windows text
columns: # a column's name if it is not a usual one, or false to ignore the column
  path: null
  label: null
  speaker: null
  split: null
  start: null
  end: null
  duration: null
