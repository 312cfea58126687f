kind: classes # one label for each utterance, or the votes of several raters
