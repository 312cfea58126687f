import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emotion.errors import InputError
from emotion.models.base import MODELS, Task
from emotion.models.lstm.layers import average_frames, stack_frames
from emotion.models.lstm.pooling import VARIANCE_FLOOR, moments
from emotion.ragged import mean_and_deviation, pad, valid
from tests.models.fitted import WIDTH, build
from tests.models.paper_cell import PAPER, respond

SHAPES = [
    {},
    {"layers": 2, "bidirectional": True, "pooling": "last", "pool_inputs": False},
    {"averaging": 0, "stacking": 3, "projection": 0, "pooling": "mean"},
    {"bidirectional": True, "pooling": "answers"},
    PAPER,
]


def network(settings):
    """With random weights throughout, since a new model's output layer is zero."""
    torch.manual_seed(0)
    model = build({"kind": "lstm", "units": 5} | settings)
    for weights in model.parameters():
        if weights.requires_grad:
            torch.nn.init.normal_(weights, std=0.4)
    return model.double().eval()


@pytest.mark.parametrize("settings", SHAPES, ids=str)
def test_an_item_depends_neither_on_its_batch_nor_on_its_padding(settings, device):
    model = network(settings).to(device)
    items = [torch.randn(length, WIDTH, dtype=torch.float64, device=device) for length in (1, 2, 7, 50, 201)]
    features, frames = pad(items)
    features[~valid(frames, features.shape[1])] = torch.nan
    alone = torch.cat([model(*pad([item])) for item in items])
    assert alone.isfinite().all()
    torch.testing.assert_close(model(features, frames), alone)


@pytest.mark.parametrize("settings", SHAPES, ids=str)
def test_training_never_waits_for_the_device(settings):
    model = network(settings).float().to("meta").train()
    scores = model(torch.empty(2, 9, WIDTH, device="meta"), torch.empty(2, dtype=torch.long, device="meta"))
    assert scores.shape == (2, 3)


def test_both_directions_agree_with_packed_sequences(device):
    plain = {"averaging": 0, "stacking": 1, "projection": 0, "pool_inputs": False}
    model = network(plain | {"layers": 2, "bidirectional": True, "pooling": "last"}).to(device)
    reference = torch.nn.LSTM(WIDTH, 5, num_layers=2, bidirectional=True).double().to(device)
    reference.load_state_dict(
        {
            name.replace("l0", f"l{layer}{suffix}"): value
            for suffix, layers in [("", model.forwards), ("_reverse", model.backwards)]
            for layer, cells in enumerate(layers)
            for name, value in cells.lstm.state_dict().items()
        }
    )
    items = [torch.randn(length, WIDTH, dtype=torch.float64, device=device) for length in (11, 6, 1)]
    _, (last, _) = reference(torch.nn.utils.rnn.pack_sequence(items))
    torch.testing.assert_close(model(*pad(items)), model.output(model.standardise(torch.cat([last[2], last[3]], 1))))


def test_the_papers_cell_gives_the_answers_and_gradients_of_its_equations(device):
    model = network(PAPER).to(device).train()
    literal = copy.deepcopy(model)
    item = torch.randn(20, WIDTH, dtype=torch.float64, device=device)
    output = content = item.new_zeros(5)
    answers = []
    for frame in item:
        scores, output, content = respond(literal, frame, output, content)
        answers.append(scores.softmax(0))
    expected, answer = torch.stack(answers).mean(0), model(*pad([item]))[0].softmax(0)
    torch.testing.assert_close(answer, expected, atol=1e-12, rtol=0)
    answer[0].backward()
    expected[0].backward()
    for ours, theirs in zip(model.parameters(), literal.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-12, rtol=0)


def test_the_papers_gates_start_on_a_ladder_of_biases():
    input_gate, forget_gate, cell, output_gate = build(PAPER).forwards[0].lstm.bias_ih_l0.view(4, 5).tolist()
    assert input_gate == output_gate == [0.5, 1, 1.5, 2, 2.5]
    assert forget_gate == [-0.5, -1, -1.5, -2, -2.5]
    assert cell == [0] * 5


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4), st.integers(1, 6))
def test_frames_are_averaged_and_stacked_within_their_items(lengths, count):
    items = [torch.arange(1.0, 2 * length + 1).view(length, 2) for length in lengths]
    averaged, stacked = average_frames(*pad(items), count), stack_frames(*pad(items), count)
    torch.testing.assert_close(averaged, pad([torch.stack([g.mean(0) for g in item.split(count)]) for item in items]))
    assert stacked[1].tolist() == averaged[1].tolist()
    torch.testing.assert_close(stacked[0].flatten(1)[:, : 2 * max(lengths)], pad(items)[0].flatten(1))


def test_pooling_has_autograds_values_and_gradients(device):
    sequences = torch.randn(3, 6, 2, dtype=torch.float64, device=device, requires_grad=True)
    lengths = torch.tensor([6, 3, 1], device=device)
    mean, deviation = mean_and_deviation(sequences, lengths).chunk(2, 1)
    floored = (deviation.square() + VARIANCE_FLOOR).sqrt()
    torch.testing.assert_close(moments(sequences, lengths), torch.cat([mean, floored], 1))
    assert torch.autograd.gradcheck(moments, (sequences, lengths))


@pytest.mark.parametrize(("hop", "averaged", "crop"), [(0.005, 4, 500), (0.02, 1, 125), (10, 1, 1)])
def test_settings_in_seconds_follow_the_front_end(hop, averaged, crop):
    model = MODELS.build({"kind": "lstm"}, task=Task(WIDTH, (), hop, 3, 0))
    assert (model.averaged_frames, model.recipe.crop) == (averaged, crop)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"units": 0}, "model.units"),
        ({"units": 10**6}, "weights"),
        ({"stacking": 1.5}, "stacking"),
        ({"pooling": "max"}, "choose from"),
        ({"crop": 0}, "model.crop"),
        ({"learning_rate": -1}, "model.learning_rate"),
        ({"truncation": 5}, "pooling=answers"),
        ({"truncation": 5, "pooling": "answers", "bidirectional": True}, "bidirectional=false"),
    ],
)
def test_a_bad_setting_gets_a_message(settings, message):
    with pytest.raises(InputError, match=message):
        build({"kind": "lstm"} | settings)


@pytest.mark.parametrize("cell", ["standard", "paper"])
def test_the_recurrence_stays_in_single_precision_under_bfloat16_autocast(cell, device):
    cells = network({"cell": cell, "projection": 6}).float().to(device).forwards[0]
    inputs = torch.randn(2, 30, 6, device=device).bfloat16()
    with torch.autocast(device.type, torch.bfloat16):
        outputs, _ = cells(inputs)
    torch.testing.assert_close(outputs, cells(inputs.float())[0])
