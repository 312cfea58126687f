"""The reservoir against reservoirpy on one thread: the same weights, the same input and the same embeddings."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from reservoirpy import nodes
from scipy import sparse

from benchmarks.harness import Row, best_times, duration, race, threads
from emotion import ragged
from emotion.frontends.acoustic import Acoustic
from emotion.models.meslin.reservoir import ReservoirBank
from emotion.models.meslin.single_reservoir import Reservoir, default_bank

INPUTS = 21


def peer_of(bank: ReservoirBank) -> nodes.Reservoir:
    """reservoirpy's node with the bank's only reservoir, in its own default formats."""
    links, units = bank.diagonals[0].shape
    targets = np.tile(np.arange(units), links)
    sources = (targets + bank.offsets[0].numpy().repeat(units)) % units
    recurrent = sparse.csr_array((bank.diagonals[0].double().flatten().numpy(), (targets, sources)))
    inputs, biases = bank.inputs[0].T.double().numpy(), bank.biases[0].double().numpy()
    return nodes.Reservoir(W=recurrent, Win=inputs, bias=biases, lr=bank.leak_rates.item())


def peer_embeddings(peer: nodes.Reservoir, sequences: list[np.ndarray]) -> np.ndarray:
    embeddings = []
    for sequence in sequences:
        states = peer.run(sequence)
        peer.reset()
        embeddings.append(np.concatenate([states.mean(0), states.std(0)]))
    return np.stack(embeddings)


def against_reservoirpy(units: int, what: str, lengths: list[int]) -> Row:
    sequences = [torch.randn(length, INPUTS) for length in lengths]
    reservoir = Reservoir(INPUTS, units, connectivity=0.1)
    ours = partial(reservoir, *ragged.pad(sequences))
    peer = partial(peer_embeddings, peer_of(reservoir.bank), [sequence.double().numpy() for sequence in sequences])
    np.testing.assert_allclose(ours(), peer(), atol=1e-5)
    return race(f"{units:,} units against reservoirpy, {what}", ours, peer, rounds=3 if sum(lengths) > 1000 else 9)


def whole_bank() -> Iterator[Row]:
    frontend = Acoustic()
    build = partial(default_bank, frontend.streams, leak_rates=(1.0, 0.3, 0.08), voicing=frontend.voicing)
    bank = build()
    name = f"A bank of {len(bank.biases)} reservoirs"
    for clips in 1, 64:
        encode = partial(bank, torch.randn(clips, 300, frontend.width), torch.full((clips,), 300))
        (seconds,) = best_times(encode, rounds=20)
        yield Row(f"{name}, {clips} × 3 s", f"{duration(seconds)} ({3 * clips / seconds:,.0f}× real time)")
    yield Row(f"{name}, to build", duration(*best_times(build)))


def run() -> Iterator[Row]:
    torch.manual_seed(0)
    with threads(1):
        for units, count in (100, 200), (500, 64), (2000, 16):
            yield against_reservoirpy(units, f"{count} sequences", torch.randint(100, 500, (count,)).tolist())
            for length in 300, 5000:
                yield against_reservoirpy(units, f"one sequence of {length:,} frames", [length])
        yield from whole_bank()
