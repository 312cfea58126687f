"""Whether a corpus is speech, which decides if its models test for speech."""

from collections.abc import Sequence

import numpy as np

from emotion.data.manifest import Utterance
from emotion.data.reading import read_utterance
from emotion.frontends import FrontEnd
from emotion.inference.speech import LIKELY, speech_score

#: A corpus is speech if this share of so many of its utterances is.
CORPUS_SHARE, CORPUS_SAMPLE = 0.85, 40


def is_speech_corpus(utterances: Sequence[Utterance], frontend: FrontEnd) -> bool:
    """Whether a model of these utterances should label only speech. One of sustained vowels or of machines must not."""
    by_label = sorted(utterances, key=lambda utterance: utterance.label or "")
    positions = np.unique(np.linspace(0, len(by_label) - 1, CORPUS_SAMPLE, dtype=int))
    scores = [speech_score(read_utterance(by_label[at], frontend)[0], frontend.sample_rate) for at in positions]
    return bool(np.mean(np.array(scores) >= LIKELY) >= CORPUS_SHARE)
