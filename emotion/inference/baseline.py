"""Answers relative to a speaker's own neutral speech."""

from collections.abc import Mapping, Sequence

import numpy as np

from emotion.inference.backend import Infer
from emotion.inference.raw_predictions import RawPredictions
from emotion.pcm import Samples

#: The share of a speaker's difference in neutral speech that also holds when they are not neutral.
CARRIES_OVER = 0.55
#: So many seconds of speech show half of that difference above their own noise.
HALF_SECONDS = 1.5


def speaker_offset(
    scores: np.ndarray, seconds: float, neutral: Mapping[str, float], labels: Sequence[str]
) -> np.ndarray:
    """0.55 · t / (t + 1.5 s) · (scores − neutral), for the mean scores of t seconds of the speaker's neutral speech.

    `neutral` has the typical scores of neutral speech. A class that it lacks gets no offset.
    """
    differences = scores - [neutral.get(label, np.nan) for label in labels]
    return CARRIES_OVER * seconds / (seconds + HALF_SECONDS) * np.nan_to_num(differences - np.nanmean(differences))


def less_offset(
    infer_scores: Infer, offset: np.ndarray, pieces: Sequence[Samples]
) -> tuple[RawPredictions, np.ndarray]:
    """The pieces' predictions with the offset taken from their scores. It is flattened as much as they are."""
    raw, scores = infer_scores(pieces)
    flattened, plain = (np.linalg.norm(np.nan_to_num(each, neginf=0), axis=1) for each in (raw.logits, scores))
    factors = flattened / np.maximum(plain, 1e-30)
    return raw._replace(logits=raw.logits - factors[:, None] * offset), scores[:, :0]
