"""Finds the signatures that hold the same audio, in whole or in part.

Each word of a query is looked up in a hash table of the known words. A near hit proposes an alignment, and the two
signatures are then compared wherever they overlap, or else piece by piece. The table grows with the data and a lookup
reads a bounded number of entries, so the cost is that of sorting the words.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emotion.data.signature import HALF
from emotion.kernels.jit import compiled

#: A model file keeps one word in this many, and a search within a corpus indexes one in so many.
SAVED_STRIDE, SEARCH_STRIDE = 8, 2
#: A short signature keeps more, so as to have this many.
FEWEST_WORDS = 8

#: Of a word's 32 bits, a copy differs in 0 to 6 on average, and other audio in about 16. An alignment scores
#: Σ (BREAK_EVEN − differing bits) over its frames, and is a match from MATCH_SCORE + STRIDE_MARGIN · stride on,
#: since the fewer words are kept, the more that sum is left to chance.
BREAK_EVEN, MATCH_SCORE, STRIDE_MARGIN = 9, 84, 8
#: Two signatures too short for that match if they score this much for each frame of the longer, or of so many frames.
SHORT_SCORE, FEWEST_FRAMES = 7, 6
#: Each half must also agree by itself, to this many bits a word. The phases alone agree in any two hums of one pitch.
MOST_ERRORS_IN_A_HALF = 5.5
FEWEST_COMPARED = 4
#: Where pauses were cut out, pieces agree one after the other, each at its own offset. Such a chain is a match if it
#: has the score of one, less this cost for each piece, and covers this share of the shorter signature's sound.
PIECE_COST, LEAST_SHARE = 16, 0.4
#: A piece ends where its score has fallen by this much.
LARGEST_LOSS = 24
#: What is kept of a chain: where it ends in each signature, and its sums.
KNOWN_END, QUERY_END, SCORE, FRAMES, PIECES = range(5)

#: A hit is near if its word and the one `CONTEXT` frames later differ in few bits together or, before a pause, if
#: its word alone differs in very few.
CONTEXT, NEAR, NEAR_ALONE = 8, 13, 2
#: Bounds on the work: the entries that a lookup reads, the words to each side of a hit that are compared first, and
#: the alignments of one pair that are compared in whole. Each piece that is found allows as many more.
LONGEST_BUCKET, NEIGHBOURS, MOST_TRIES = 48, 4, 8
FEWEST_KEY_BITS = 12
DONE = -1

#: The first entry of each key; and for each entry, its word's place in the sketch and the word in its context.
Table = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Sketch:
    """A compact index of audio signatures: every few words of each, from its first sound to its last."""

    #: One signature after the other, as int32, which every version of safetensors can hold.
    words: np.ndarray
    #: For each signature: how many words are kept (int16), and the frames between them (uint8).
    lengths: np.ndarray
    strides: np.ndarray

    def __post_init__(self) -> None:
        """A sketch may come from a file, and the compiled search checks no bounds."""
        arrays = self.words, self.lengths, self.strides
        if not (
            [(array.dtype.name, array.ndim) for array in arrays] == [("int32", 1), ("int16", 1), ("uint8", 1)]
            and len(self.lengths) == len(self.strides)
            and self.lengths.sum() == len(self.words)
            and (self.lengths >= 0).all()
            and self.strides.all()
        ):
            raise ValueError("the parts of the training audio's sketch do not fit together")

    @classmethod
    def of(cls, signatures: Sequence[np.ndarray], widest_stride: int = SAVED_STRIDE) -> "Sketch":
        sounds = [words[_sounding(words)] for words in signatures]
        strides = [_stride(len(words), widest_stride) for words in sounds]
        kept = [words[::stride] for words, stride in zip(sounds, strides, strict=True)]
        return cls(_joined(kept).view(np.int32), np.array([*map(len, kept)], np.int16), np.array(strides, np.uint8))

    def joined(self, other: "Sketch") -> "Sketch":
        return Sketch(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def matches(self, signatures: Sequence[np.ndarray], own: bool = False) -> np.ndarray:
        """[matches, 3]: the signature, the sketched one, and the frame of the first at which the second's sound begins.

        With `own`, these are the signatures that were sketched, and none is matched with itself. Matches in pieces
        come last, with the offset of one piece.
        """
        queries, query_edges = _joined(signatures), np.cumsum([0, *map(len, signatures)])
        edges, strides = np.r_[0, self.lengths.cumsum()], self.strides.astype(np.int64)
        owners = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        words = self.words.view(np.uint32)
        places = np.flatnonzero(words).astype(np.uint32)
        bits = max(len(places).bit_length() - 1, FEWEST_KEY_BITS)
        in_context = _in_context(words, edges, strides)
        found = []
        # A key begins with either half of the word, so that errors in one half do not hide a copy.
        for turn in (0, HALF) if len(places) else ():
            keys = ((words >> turn) | (words << (32 - turn)))[places] & (2**bits - 1)
            buckets = np.r_[0, np.bincount(keys, minlength=2**bits).cumsum()].astype(np.uint32)
            entries = np.sort(keys.astype(np.uint64) << 32 | places).astype(np.uint32)
            table = buckets, entries, in_context[entries]
            found += _search(queries, query_edges, words, edges, strides, owners, table, turn, own)
        rows = np.array(found, int).reshape(-1, 4)
        rows = rows[rows[:, 3].argsort(kind="stable")]
        rows = rows[np.unique(rows[:, 0] * len(strides) + rows[:, 1], return_index=True)[1]]
        return rows[rows[:, 3].argsort(kind="stable"), :3]


def find_copies(signatures: Sequence[np.ndarray]) -> np.ndarray:
    """[pairs, 3]: two signatures with audio in common, and the frame of the first at which the second begins."""
    pairs = Sketch.of(signatures, SEARCH_STRIDE).matches(signatures, own=True)
    pairs[:, 2] -= np.array([_sounding(signatures[second]).start for second in pairs[:, 1]], int)
    return pairs


def _stride(frames: int, widest: int) -> int:
    """A power of two, so that it divides `CONTEXT`."""
    return min(2 ** (max(frames // FEWEST_WORDS, 1).bit_length() - 1), widest)


def _sounding(words: np.ndarray) -> slice:
    (loud,) = words.nonzero()
    return slice(loud[0], loud[-1] + 1) if len(loud) else slice(0, 0)


def _joined(signatures: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.uint32), *signatures])


@compiled()
def _in_context(words: np.ndarray, edges: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """Each word in the low half of an int64, below the word that comes `CONTEXT` frames later, if any."""
    both = np.empty(len(words), np.int64)
    for owner in range(len(strides)):
        for place in range(edges[owner], edges[owner + 1]):
            later = place + CONTEXT // strides[owner]
            both[place] = np.int64(words[place]) | (np.int64(words[later]) << 32 if later < edges[owner + 1] else 0)
    return both


@compiled()
def _near_hits(query: np.ndarray, table: Table, turn: int) -> list[tuple[int, np.int64]]:
    """Frames of the query, each with the place of a known word."""
    buckets, places, entries = table
    # A loop of its own lets the processor fetch many buckets from memory at once.
    spans = np.empty((len(query), 3), np.int64)
    for frame in range(len(query)):
        word = np.int64(query[frame])
        key = (word >> turn | word << (32 - turn)) & (len(buckets) - 2)
        spans[frame, 0], spans[frame, 1] = buckets[key], buckets[key + 1]
    for frame in range(len(query)):
        spans[frame, 2] = entries[min(spans[frame, 0], len(entries) - 1)]
    hits = []
    for frame in range(len(query)):
        word, later = np.int64(query[frame]), np.int64(query[frame + CONTEXT] if frame + CONTEXT < len(query) else 0)
        first = spans[frame, 0]
        for entry in range(first, min(spans[frame, 1], first + LONGEST_BUCKET) if word else first):
            errors = entries[entry] ^ (word | later << 32)
            if _ones(errors) <= NEAR or (_ones(errors << 32) <= NEAR_ALONE and not (later and entries[entry] >> 32)):
                hits.append((frame, np.int64(places[entry])))
    return hits


@compiled()
def _search(
    queries: np.ndarray,
    query_edges: np.ndarray,
    words: np.ndarray,
    edges: np.ndarray,
    strides: np.ndarray,
    owners: np.ndarray,
    table: Table,
    turn: int,
    own: bool,
) -> list[tuple[int, int, int, int]]:
    """The rows of `Sketch.matches`, each followed by whether it matches only in pieces."""
    found = []
    # For each sketched signature: the last query that it was compared with, how often, and at which offset.
    latest, tries, tried = strides * 0 - 1, strides * 0, strides * 0
    known_frames, chains = strides * 0, np.zeros((len(strides), 5), np.int64)
    for other in range(len(strides)):
        known_frames[other] = (np.count_nonzero(words[edges[other] : edges[other + 1]]) - 1) * strides[other] + 1
    for number in range(len(query_edges) - 1):
        query = queries[query_edges[number] : query_edges[number + 1]]
        sounding = np.count_nonzero(query)
        if own:
            latest[number], tries[number] = number, DONE
        for frame, hit in _near_hits(query, table, turn):
            other = owners[hit]
            place, stride = hit - edges[other], strides[other]
            offset = frame - place * stride
            if latest[other] == number and (tries[other] == DONE or tried[other] == offset):
                continue
            known, first = words[edges[other] : edges[other + 1]], max(place - NEIGHBOURS, 0)
            if _score(query, known[first : place + NEIGHBOURS + 1], offset + first * stride, stride) <= 0:
                continue
            if latest[other] != number:
                latest[other], tries[other], chains[other] = number, 0, 0
            tries[other], tried[other] = tries[other] + 1, offset
            known_sounding, needed = known_frames[other], MATCH_SCORE + STRIDE_MARGIN * stride
            short = SHORT_SCORE * max(sounding, known_sounding, FEWEST_FRAMES)
            if tries[other] <= MOST_TRIES and _score(query, known, offset, stride) >= min(needed, short):
                found.append((number, other, _best_offset(query, known, offset, stride), 0))
                tries[other] = DONE
                continue
            chain, least = chains[other], LEAST_SHARE * min(sounding, known_sounding)
            if (
                _extend(chain, query, known, offset, stride, place)
                and chain[SCORE] >= needed
                and chain[FRAMES] >= least
            ):
                found.append((number, other, offset, 1))
                # The chain is closed, but a whole alignment may still be found, which places the copy better.
                chain[KNOWN_END], chain[PIECES] = len(known), 0
            if tries[other] >= MOST_TRIES * (1 + chain[PIECES]):
                tries[other] = DONE
    return found


@compiled()
def _extend(chain: np.ndarray, query: np.ndarray, known: np.ndarray, offset: int, stride: int, place: int) -> bool:
    """Add the piece that agrees around `known[place]`, if it follows the chain in both. True from the second on."""
    first = max(chain[KNOWN_END], -((offset - chain[QUERY_END]) // stride))
    if place < first:
        return False
    start = _reach(query, known, offset, stride, place, first - 1, -1)
    piece = known[start : _reach(query, known, offset, stride, place, len(known), 1) + 1]
    score = _score(query, piece, offset + start * stride, stride) - PIECE_COST
    if score <= 0:
        return False
    chain[KNOWN_END], chain[QUERY_END] = start + len(piece), offset + (start + len(piece) - 1) * stride + 1
    chain[SCORE] += score
    chain[FRAMES] += np.count_nonzero(piece) * stride
    chain[PIECES] += 1
    return chain[PIECES] > 1


@compiled()
def _reach(query: np.ndarray, known: np.ndarray, offset: int, stride: int, place: int, stop: int, step: int) -> int:
    """The word up to which the alignment gains most, from `place` towards `stop`: BLAST's X-drop extension."""
    best, loss = place, 0
    for index in range(place + step, stop, step):
        frame = offset + index * stride
        if not 0 <= frame < len(query) or loss > LARGEST_LOSS:
            break
        if query[frame] and known[index]:
            loss += stride * (_ones(np.int64(query[frame] ^ known[index])) - BREAK_EVEN)
            if loss < 0:
                best, loss = index, 0
        else:
            loss += 1
    return best


@compiled()
def _best_offset(query: np.ndarray, known: np.ndarray, near: int, stride: int) -> int:
    """A frame or two beside the true alignment also matches."""
    best, best_score = near, 0
    for offset in range(near - 2, near + 3):
        score = _score(query, known, offset, stride)
        if score > best_score:
            best, best_score = offset, score
    return best


@compiled()
def _score(query: np.ndarray, known: np.ndarray, offset: int, stride: int) -> int:
    """The score of the alignment that puts `known[i]` at `query[offset + i * stride]`, or 0 if it is ruled out."""
    compared = low = high = 0
    for index in range(len(known)):
        frame = offset + index * stride
        if 0 <= frame < len(query) and query[frame] and known[index]:
            errors = np.int64(query[frame] ^ known[index])
            compared += 1
            low += _ones(errors & (2**HALF - 1))
            high += _ones(errors >> HALF)
    if compared < FEWEST_COMPARED or max(low, high) > MOST_ERRORS_IN_A_HALF * compared:
        return 0
    return stride * (BREAK_EVEN * compared - low - high)


@compiled()
def _ones(word: int | np.int64) -> int:
    """The set bits. The compiler makes one instruction of this loop."""
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count
