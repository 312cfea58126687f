import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file, save

from emotion.errors import InputError
from emotion.models import Reservoir
from emotion.models.meslin.single_reservoir import default_bank
from tests.kernels.reservoir_reference import plain_embeddings, recurrent_matrix

STREAMS = ((0, 1, 2), (2, 3))


def make_batch(*lengths, width=4, device="cpu"):
    features = torch.randn(len(lengths), max(lengths), width, generator=torch.Generator().manual_seed(0))
    return features.to(device), torch.tensor(lengths, device=device)


def matrices(bank):
    return [recurrent_matrix(*matrix) for matrix in zip(bank.offsets, bank.diagonals, strict=True)]


def test_a_code_is_laid_out_by_copy_and_then_by_stream(device):
    bank = default_bank(STREAMS, copies=3, leak_rates=(1, 0.3, 0.08)).to(device)
    features, frames = make_batch(20, 9, device=device)
    embeddings, steps = bank(features, frames)
    assert embeddings.shape == (2, 1, bank.size) == (2, 1, 3 * 2 * 3 * 2 * 2 * 64)
    assert steps.tolist() == [1, 1]

    embeddings = embeddings.reshape(2, 3, 2, -1)
    assert not torch.allclose(embeddings[:, 0], embeddings[:, 1], atol=0.1)
    features[..., 3] += 1
    changed = (bank(features, frames)[0].reshape(2, 3, 2, -1) != embeddings).any(3)
    assert changed.tolist() == [[[False, True]] * 3] * 2


@pytest.mark.parametrize(("units", "connectivity", "links"), [(64, 0.1, 6), (100, 0.1, 10), (8, 0.01, 1), (30, 1, 30)])
def test_the_recurrence_has_its_spectral_radius_and_connectivity(units, connectivity, links):
    for matrix in matrices(default_bank(STREAMS, units=units, connectivity=connectivity, spectral_radius=0.9)):
        assert np.abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.9, rel=5e-3)
        assert (np.count_nonzero(matrix, axis=1) == links).all()
        assert np.linalg.matrix_power(np.eye(units) + (matrix != 0), units).all(), "each unit reaches every other"


def test_input_weights_and_biases_fill_their_ranges():
    bank = default_bank([(0, 1, 2, 3), (4,)], input_scale=2, bias_scale=0.5)
    wide, narrow = bank.inputs.chunk(2)
    for values, bound in (wide, 1), (narrow, 2), (bank.biases, 0.5):
        assert [values.min().item(), values.max().item()] == pytest.approx([-bound, bound], rel=0.03)


def test_views_pool_voiced_unvoiced_early_and_late_frames(device):
    bank = default_bank(STREAMS, pooling="views", voicing=1).to(device)
    features, frames = make_batch(40, 9, device=device)
    embeddings = bank(features, frames)[0]
    for item, length in enumerate(frames.tolist()):
        sequence = features[item, :length].cpu().numpy()
        voiced, position = 1 / (1 + np.exp(-3 * sequence[:, 1])), np.linspace(0, 1, 2 * length + 1)[1::2]
        views = torch.tensor(np.stack([voiced + 0.05, 1.05 - voiced, (1 - position) ** 3, position**3], 1))
        expected = plain_embeddings(features[item, None], [length], bank.weights, views=views[None])
        expected[..., 64:] = (expected[..., 64:] + 0.01).log()
        torch.testing.assert_close(embeddings[item, 0], expected.flatten(), atol=1e-4, rtol=0)


def test_without_a_voicing_column_half_of_the_units_pool_evenly():
    batch = make_batch(40, 9)
    viewed, even = (
        default_bank(STREAMS, pooling=pooling)(*batch)[0].reshape(-1, 2, 16, 4)[:, 0]
        for pooling in ("views", "mean_deviation")
    )
    torch.testing.assert_close(viewed[..., :2], even[..., :2])
    assert not torch.allclose(viewed[..., 2:], even[..., 2:], atol=0.1)


def test_washout_weakens_the_random_start():
    batch = make_batch(6)

    def effect(washout):
        settings = {"pooling": "mean_deviation", "spectral_radius": 0.8, "leak_rates": [1], "washout": washout}
        random, zero = (default_bank(STREAMS, random_start=start, **settings)(*batch)[0] for start in (True, False))
        return (random - zero).abs().mean()

    assert 0 < effect(5) < effect(0) / 10


def test_a_seed_gives_the_same_bank_in_another_process_which_imports_nothing_slow(tmp_path):
    program = f"""
import sys, torch, safetensors.torch
from emotion.models.meslin.single_reservoir import default_bank
torch.set_num_threads(3)
bank = default_bank({STREAMS}, random_start=True, seed=7)
bank(torch.zeros(1, 5, 4), torch.tensor([5]))
safetensors.torch.save_file(bank.state_dict(), sys.argv[1])
assert not {{"triton", "torch._dynamo", "torch.onnx"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "bank"], check=True)
    here = default_bank(STREAMS, random_start=True, seed=7).state_dict()
    torch.testing.assert_close(load_file(tmp_path / "bank"), dict(here), atol=0, rtol=0)


def test_building_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    default_bank(STREAMS)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_state_holds_all_that_the_seed_decides():
    batch = make_batch(20, 9)
    saved, other = (default_bank(STREAMS, random_start=True, seed=seed) for seed in (0, 1))
    assert not torch.allclose(saved(*batch)[0], other(*batch)[0], atol=0.1)
    other.load_state_dict(saved.state_dict())
    assert torch.equal(saved(*batch)[0], other(*batch)[0])


def test_the_repr_shows_the_settings_that_the_state_does_not():
    changes = {}, {"washout": 1}, {"pooling": "last"}, {"voicing": 0}, {"streams": [(1,)]}
    assert len({repr(default_bank(**{"streams": [(0,)], **change})) for change in changes}) == len(changes)


def test_ninety_reservoirs_take_little_room():
    assert len(save(default_bank([range(13)] * 15, leak_rates=(1, 0.3, 0.08)).state_dict())) < 600_000


def test_one_reservoir_reads_forwards(device):
    reservoir = Reservoir(inputs=4, units=100, connectivity=0.1, leak_rate=1, pooling="last", spectral_radius=0.5)
    features, frames = make_batch(60, 60, device=device)
    features[1, 30:] = features[0, 30:]
    embeddings = reservoir.to(device)(features, frames)
    assert embeddings.shape == (2, reservoir.size) == (2, 100)
    torch.testing.assert_close(embeddings[0], embeddings[1])


def test_an_empty_batch_has_no_embeddings(device):
    features, frames = make_batch(5, width=21, device=device)
    assert Reservoir().to(device)(features[:0], frames[:0]).shape == (0, 200)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("units", 0),
        ("units", 6.5),
        ("units", "many"),
        ("units", 10**6),
        ("copies", True),
        ("connectivity", 0),
        ("connectivity", 10),
        ("spectral_radius", float("nan")),
        ("input_scale", None),
        ("bias_scale", -1),
        ("leak_rates", 0.3),
        ("leak_rates", []),
        ("leak_rates", [1, 0]),
        ("leak_rates", "fast"),
        ("bidirectional", "no"),
        ("pooling", "max"),
        ("voicing", -1),
        ("washout", -1),
        ("seed", -1),
        ("streams", []),
        ("streams", [(0,), ()]),
        ("streams", [(-1,)]),
        ("streams", [(0.5,)]),
        ("streams", [0, 1]),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        default_bank(**{"streams": STREAMS, name: value})


def test_features_of_the_wrong_shape_are_refused():
    features, frames = make_batch(5, 5)
    for batch in (features[..., :3], frames), (features[0], frames), (features, frames[:1]):
        with pytest.raises(InputError, match=r"\[batch, time, 4\]"):
            default_bank(STREAMS)(*batch)
    with pytest.raises(InputError, match="3 inputs"):
        Reservoir(inputs=3)(features, frames)


@pytest.mark.parametrize(
    "settings", [{"pooling": "views", "voicing": 1}, {"pooling": "last", "washout": 5, "random_start": True}]
)
def test_onnx_agrees_at_any_length(settings):
    bank = default_bank(STREAMS, **settings).eval()
    shapes = {"features": {1: torch.export.Dim.DYNAMIC}, "frames": None}
    model = torch.onnx.export(bank, make_batch(30), dynamo=True, dynamic_shapes=shapes, verbose=False).model_proto
    assert len(model.graph.node) < 150
    assert sum(tensor.ByteSize() for tensor in model.graph.initializer) < 4 * len(save(bank.state_dict()))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for time, length in (1, 1), (3, 3), (30, 30), (30, 4), (500, 431):
        features, frames = make_batch(time)[0], torch.tensor([length])
        embeddings, _ = session.run(None, {"features": features.numpy(), "frames": frames.numpy()})
        np.testing.assert_allclose(embeddings, bank(features, frames)[0], atol=2e-5)
