"""Changes the sample rate of a stream."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from numpy.typing import NDArray


def resampled(pieces: Iterable[NDArray[np.float32]], source_rate: int, rate: int) -> Iterator[NDArray[np.float32]]:
    resampler = av.AudioResampler("flt", "mono", rate)
    for piece in pieces:
        if len(piece):
            frame = av.AudioFrame.from_ndarray(piece[None], "flt", "mono")
            frame.sample_rate = source_rate
            yield from (result.to_ndarray()[0] for result in resampler.resample(frame))
    yield from (result.to_ndarray()[0] for result in resampler.resample(None))
