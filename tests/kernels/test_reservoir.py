import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotion import ragged
from emotion.errors import InputError
from emotion.kernels import reservoir, reservoir_cpu, reservoir_gru
from emotion.kernels.reservoir_weights import VIEWS
from emotion.models.meslin.single_reservoir import default_bank
from tests.kernels.reservoir_reference import plain_embeddings
from tests.kernels.triton_checks import ARCHITECTURES, compile_for, interpret, needs_triton

STREAMS = ((0, 1, 2), (4,), (5, 2))

each_body = pytest.mark.parametrize("encode", [reservoir.encode, reservoir_gru.encode], ids=["operator", "gru"])


def make_weights(device="cpu", streams=STREAMS, **settings):
    return default_bank(streams, **{"leak_rates": (1, 0.1), "random_start": True, **settings}).to(device).weights


def make_batch(lengths, device="cpu"):
    """Features with NaN wherever nothing may read: in the padding, and in column 3."""
    frames = torch.tensor(lengths)
    features = torch.randn(len(lengths), max(lengths) + 2, 6, generator=torch.Generator().manual_seed(0))
    features[~ragged.valid(frames, features.shape[1])] = torch.nan
    features[..., 3] = torch.nan
    return features.to(device), frames.to(device)


def make_views(features):
    """Uneven weights, and NaN in the padding."""
    views = 0.01 + torch.rand(*features.shape[:2], VIEWS, generator=torch.Generator().manual_seed(1)) ** 4
    return views.to(features.device) + 0 * features[..., -1:]


def assert_follows_the_plain_loop(encode, features, frames, weights, washout=0, last=False, atol=1e-5):
    arguments = features, frames, weights, washout, last, make_views(features)
    torch.testing.assert_close(encode(*arguments), plain_embeddings(*arguments), atol=atol, rtol=0)


def test_without_views_all_frames_count_alike(device):
    arguments = *make_batch([23, 1, 4], device), make_weights(device)
    torch.testing.assert_close(reservoir.encode(*arguments), plain_embeddings(*arguments), atol=1e-5, rtol=0)


@each_body
@pytest.mark.parametrize("units", [1, 64, 100, 129])
@pytest.mark.parametrize(("washout", "last"), [(0, False), (5, False), (0, True), (5, True)])
def test_codes_equal_a_plain_loop(device, encode, units, washout, last):
    batch = make_batch([23, 1, 4, 9, 14], device)
    assert_follows_the_plain_loop(encode, *batch, make_weights(device, units=units), washout, last)


@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=9),
    units=st.integers(1, 200),
    connectivity=st.floats(0.01, 1),
    washout=st.integers(0, 15),
    last=st.booleans(),
)
def test_any_shape_equals_a_plain_loop(lengths, units, connectivity, washout, last):
    weights = make_weights(streams=[(5, 0)], units=units, connectivity=connectivity)
    assert_follows_the_plain_loop(reservoir.encode, *make_batch(lengths), weights, washout, last)


def test_a_reservoir_too_large_for_triton(device):
    weights = make_weights(device, [(0, 1)], units=reservoir.MOST_TRITON_UNITS + 1, connectivity=0.003, leak_rates=[1])
    assert_follows_the_plain_loop(reservoir.encode, *make_batch([5, 2], device), weights)


def test_the_gru_form_takes_a_large_bank_in_parts(device, monkeypatch):
    monkeypatch.setattr(reservoir_gru, "UNITS_AT_ONCE", 5 * 64)
    assert_follows_the_plain_loop(reservoir_gru.encode, *make_batch([5, 2], device), make_weights(device))


def test_a_code_does_not_depend_on_its_batch(device):
    features, frames = make_batch([50, 300, 7, 50, 120], device)
    weights = make_weights(device)
    views = make_views(features)
    alone = [
        reservoir.encode(features[item, None, :length], length[None], weights, views=views[item, None, :length])
        for item, length in enumerate(frames)
    ]
    assert torch.equal(reservoir.encode(features, frames, weights, views=views), torch.cat(alone))


def test_threads_change_nothing(monkeypatch):
    batch, weights = make_batch([50, 30, 7, 41, 12, 50]), make_weights()
    expected = reservoir.encode(*batch, weights)
    monkeypatch.setattr(reservoir_cpu, "JOB_SIZE", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert torch.equal(reservoir.encode(*batch, weights), expected)


@each_body
def test_nearly_constant_units_keep_their_deviation_over_a_long_sequence(device, encode):
    features = 1 + 1e-4 * torch.randn(1, 20_000, 1, generator=torch.Generator().manual_seed(0)).to(device)
    frames = torch.tensor([20_000], device=device)
    weights = make_weights(device, [(0,)], units=8, spectral_radius=0.5, leak_rates=[1], bidirectional=False)
    assert plain_embeddings(features, frames, weights, washout=50)[..., 8:].max() < 2e-4
    assert_follows_the_plain_loop(encode, features, frames, weights, washout=50, atol=3e-7)


def test_tanh_is_accurate_everywhere(device):
    weights = make_weights(device, [(0,)], units=1, spectral_radius=0, bias_scale=0, leak_rates=[1], random_start=False)
    drives = torch.cat([torch.linspace(-12, 12, 20_001), torch.tensor([-torch.inf, -1e30, 1e30, torch.inf])]).to(device)
    weights.inputs.fill_(1)
    embeddings = reservoir.encode(drives[:, None, None], torch.ones_like(drives), weights, last=True)
    torch.testing.assert_close(embeddings[:, 0, 0].double(), drives.double().tanh(), atol=5e-7, rtol=0)


@each_body
def test_nan_shows_in_the_reservoirs_that_read_it_and_no_others(device, encode):
    features, frames = make_batch([9, 9], device)
    features[0, 4, 0] = torch.nan
    spoiled = encode(features, frames, make_weights(device), 0, False, make_views(features)).isnan()
    assert spoiled[0, :4].all()
    assert spoiled.sum() == spoiled[0, :4].sum()


def test_any_layout_and_precision_is_taken(device):
    features, frames = make_batch([9, 4], device)
    weights = make_weights(device)
    awkward = features.double().mT.contiguous().mT.requires_grad_()
    assert torch.equal(
        reservoir.encode(awkward, frames.int().cpu(), weights), reservoir.encode(features, frames, weights)
    )


@each_body
def test_autocast_changes_nothing(device, encode):
    with torch.autocast(device.type, torch.bfloat16):
        assert_follows_the_plain_loop(encode, *make_batch([9, 4], device), make_weights(device))


@pytest.mark.parametrize("length", [-1, 0, 12])
def test_a_length_outside_the_batch_is_refused(length):
    with pytest.raises(InputError, match="between 1 and 11"):
        reservoir.encode(make_batch([9])[0], torch.tensor([length]), make_weights())


def test_offsets_wrap_around():
    batch, weights = make_batch([9]), make_weights()
    shifted = weights._replace(offsets=weights.offsets - 64 * 1000)
    assert torch.equal(reservoir.encode(*batch, shifted), reservoir.encode(*batch, weights))


@each_body
@pytest.mark.parametrize(("last", "size"), [(False, 128), (True, 64)])
def test_no_value_is_read_on_the_host(encode, last, size):
    weights = make_weights("meta", [(0, 1)], leak_rates=[1])
    features, frames = make_batch([2, 1], "meta")
    assert encode(features, frames, weights, 1, last, make_views(features)).shape == (2, 2, size)


def test_the_operator_is_registered_as_pytorch_requires(device):
    features, frames = make_batch([9, 4], device)
    features = features.nan_to_num()
    arguments = features, frames, list(make_weights(device)), 2, False, make_views(features)
    torch.library.opcheck(torch.ops.emotion.reservoir, arguments, test_utils=("test_schema", "test_faketensor"))


def check_triton():
    from emotion.kernels.reservoir_triton import encode

    for units, washout, last in (64, 0, False), (20, 2, False), (130, 2, True):
        weights = make_weights(streams=STREAMS[1:], units=units, connectivity=3 / units, leak_rates=[0.3])
        assert_follows_the_plain_loop(encode, *make_batch([3, 1]), weights, washout, last)


@needs_triton
def test_triton_equals_a_plain_loop_in_its_interpreter():
    interpret(check_triton)


@needs_triton
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    ("units", "width", "last"), [(64, 13, False), (100, 21, True), (reservoir.MOST_TRITON_UNITS, 21, False)]
)
def test_triton_compiles_without_spills(architecture, units, width, last, tmp_path):
    from emotion.kernels.reservoir_triton import kernel, specialisation

    types = {
        **dict.fromkeys(kernel.arg_names, "*fp32"),
        **dict.fromkeys(["frames", "columns", "offsets"], "*i64"),
        **dict.fromkeys(["time", "stride", "reservoirs", "washout"], "i32"),
        "backward": "*u1",
    }
    compiled = compile_for(architecture, kernel, types, tmp_path, **specialisation(units, width, units // 10, last))
    assert compiled.spilled == 0
    assert ("bar.sync" in compiled.ptx) == (units > 128)
