"""The lengths by which a model cuts recordings, which follow those that it learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from emotion.errors import require_range

LONGEST_WHOLE, SHORTEST_WHOLE, SHORTEST_PIECE = 9.0, 2.0, 1.0


@dataclass(frozen=True)
class Lengths:
    """The seconds by which a model cuts recordings. Training clips are cut by the defaults."""

    #: The longest recording that is judged whole.
    whole: float = LONGEST_WHOLE
    #: The most speech in a piece of a longer one.
    piece: float = 4.0

    def __post_init__(self) -> None:
        require_range("The longest whole recording", self.whole, SHORTEST_WHOLE, LONGEST_WHOLE)
        require_range("The longest piece", self.piece, SHORTEST_PIECE, LONGEST_WHOLE)

    @classmethod
    def like(cls, recordings: np.ndarray, pieces: np.ndarray) -> Self:
        """The lengths that suit training recordings, and trimmed pieces, of these seconds."""
        lengths = np.array([1.25 * np.quantile(recordings, 0.99), np.quantile(pieces, 0.95)])
        # Rounded up to half seconds, so that folds agree and share the cache.
        whole, piece = np.ceil(2 * lengths) / 2
        return cls(float(whole.clip(SHORTEST_WHOLE, LONGEST_WHOLE)), float(piece.clip(SHORTEST_PIECE, LONGEST_WHOLE)))
