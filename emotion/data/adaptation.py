"""Centres each speaker on their own recordings, which needs no label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

#: A mean of n utterances also holds their emotions, so it counts for n / (n + this).
PRIOR_UTTERANCES = 4


def speaker_offsets(
    means: Iterable[np.ndarray], voices: Sequence[str | None], reference: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each utterance's offset: how far its speaker's mean frame lies from the reference, by default the mean of all.

    An utterance with no named speaker stays as it is.
    """
    sums: defaultdict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(()))
    for mean, voice in zip(means, voices, strict=True):
        sums[voice] = sums[voice] + mean.astype(float)
    centre = sum(sums.values()) / len(voices) if reference is None else reference
    offsets = {
        voice: ((sums[voice] - count * centre) / (count + PRIOR_UTTERANCES) * (voice is not None)).astype(np.float32)
        for voice, count in Counter(voices).items()
    }
    return [offsets[voice] for voice in voices]
