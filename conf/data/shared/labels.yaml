# @package data
# Merging comes first, so keep and drop name the merged labels.
merge: null # old:new pairs, as in [calm:neutral,boredom:neutral]
keep: null # the only labels to use, as in [anger,sadness]
drop: null # labels to leave out
distinct: null # labels or speakers that only look like another or like a missing value, as in [angry]; or all
