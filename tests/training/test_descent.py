import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from emotion.errors import InputError
from emotion.models.base import Examples
from emotion.training.fitting import Job
from emotion.training.lstm import checkpoints
from emotion.training.lstm.descent import descend, rate_factor
from emotion.training.lstm.distortion import Distorter
from emotion.training.lstm.epochs import Epochs
from emotion.training.lstm.selection import Selection
from emotion.training.scoring import utterance_scores
from emotion.training.trainers import quiet_libraries
from tests.models.fitted import WIDTH, build, examples_of, sequences_of
from tests.models.paper_cell import PAPER, respond

TARGETS = [0, 1, 2] * 8
SMALL = {"kind": "lstm", "units": 8, "projection": 8, "batch_size": 8, "learning_rate": 0.03, "crop": 0.1}
UNDISTORTED = {"crop": None, "voice_noise": 0, "offset_noise": 0, "scale_noise": 0}


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def quiet():
    with quiet_libraries():
        yield


@pytest.fixture
def job(tmp_path):
    return Job(
        training=examples_of(sequences_of(TARGETS), TARGETS),
        validation=examples_of(sequences_of(TARGETS, seed=1), TARGETS),
        chosen_epochs=None,
        trainer={"accelerator": "cpu", "devices": 1, "max_epochs": 4, "precision": None},
        seed=0,
        checkpoint=tmp_path / "fit.ckpt",
        log=lambda epoch, figures: None,
    )


def with_trainer(job, **settings):
    return replace(job, trainer=job.trainer | settings)


def new_model(settings=SMALL):
    torch.manual_seed(0)
    return build(settings)


def outcome(job, settings=SMALL):
    model, logged = new_model(settings), []
    epochs = descend(model, replace(job, log=lambda *entry: logged.append(entry)))
    return epochs, logged, {name: value.tolist() for name, value in model.state_dict().items()}


@pytest.mark.parametrize(
    ("settings", "trainer"),
    [
        ({}, {}),
        ({}, {"precision": "bf16-mixed", "gradient_clip_val": 1.0}),
        ({"batch_size": 1, "bidirectional": True}, {"max_epochs": 2}),
        (PAPER | {"truncation": 4, "learning_rate": 0.1}, {}),
    ],
    ids=["default", "mixed", "single items", "paper"],
)
def test_it_learns(settings, trainer, job, device):
    model = new_model(SMALL | settings)
    descend(model, with_trainer(job, accelerator=device.type, **trainer))
    correct = utterance_scores(model, job.validation, device).argmax(1) == job.validation.targets
    assert correct.float().mean() > 0.85


@pytest.mark.parametrize("truncation", [1, 3])
def test_truncated_updates_are_those_of_a_literal_loop(truncation, job):
    settings = {"truncation": truncation, "learning_rate": 0.05, "weight_decay": 0, "label_smoothing": 0}
    model = new_model(PAPER | UNDISTORTED | settings)
    literal, (item,) = copy.deepcopy(model), sequences_of([1])
    descend(model, replace(job, training=examples_of([item], [1]), validation=None, chosen_epochs=2))
    optimiser = torch.optim.Adam(literal.parameters())
    for epoch in range(2):
        optimiser.param_groups[0]["lr"] = 0.05 * rate_factor(epoch / job.trainer["max_epochs"])
        output = content = torch.zeros(5)
        for frames in item.split(truncation):
            optimiser.zero_grad()
            loss = 0
            for frame in frames:
                scores, output, content = respond(literal, frame, output, content)
                loss += cross_entropy(scores, torch.tensor(1)) / len(frames)
            loss.backward()
            optimiser.step()
            output, content = output.detach(), content.detach()
    assert model.output.weight.abs().max() > 0.05
    torch.testing.assert_close(model.state_dict(), literal.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kept_epochs", [1, 3, 4])
@pytest.mark.parametrize("settings", [SMALL, SMALL | PAPER | {"truncation": 6}], ids=["default", "paper"])
def test_a_resumed_fit_ends_as_an_unbroken_one(settings, kept_epochs, job, tmp_path, monkeypatch):
    def stop(epoch, figures):
        if epoch == kept_epochs:
            raise Stop

    monkeypatch.setattr(checkpoints, "TIME_SHARE", float("inf"))
    unbroken = outcome(job, settings)
    if kept_epochs < 4:
        job.checkpoint.unlink()
        with pytest.raises(Stop):
            descend(new_model(settings), replace(job, log=stop))
    assert len(torch.load(job.checkpoint, weights_only=True)["history"]) == kept_epochs
    assert list(tmp_path.iterdir()) == [job.checkpoint]
    assert outcome(job, settings) == unbroken


def test_the_final_fit_stops_where_a_fold_would_have_been(job, tmp_path):
    _, fold, _ = outcome(job)
    epochs, final, _ = outcome(replace(job, validation=None, chosen_epochs=2, checkpoint=tmp_path / "final.ckpt"))
    assert epochs == 2
    assert final == [(epoch, {"loss": figures["loss"]}) for epoch, figures in fold[:2]]


def test_the_chosen_epochs_weights_are_the_ones_kept(job, tmp_path, monkeypatch):
    right = one_hot(job.validation.targets).float()
    answers = iter([-right, right, -right, -right])
    monkeypatch.setattr("emotion.training.lstm.descent.utterance_scores", lambda *_: next(answers))
    epochs, _, weights = outcome(job)
    assert epochs == 2
    assert weights == outcome(replace(job, validation=None, chosen_epochs=2, checkpoint=tmp_path / "final.ckpt"))[2]


@pytest.mark.parametrize(("correct", "chosen"), [([60, 82, 80, 78], 4), ([60, 82, 80, 60], 3), ([0, 0], 2)])
def test_only_a_clear_decline_stops_the_choice_at_an_earlier_epoch(correct, chosen):
    validation, selection = examples_of([torch.zeros(1, 1)] * 100, [0, 1] * 50), Selection()
    for epochs, count in enumerate(correct, 1):
        predicted = torch.where(torch.arange(100) < count, validation.targets, 1 - validation.targets)
        figures = selection.consider(epochs, torch.nn.Identity(), one_hot(predicted).float(), validation)
        assert figures["validation_uar"] == pytest.approx(count / 100)
    assert selection.epochs == chosen


def test_denormals_are_flushed_and_the_callers_state_is_left_alone(job):
    model, halves = new_model(), []
    before = torch.get_rng_state()
    descend(model, replace(job, log=lambda *_: halves.append(sys.float_info.min / 2)))
    assert halves == [0] * 4
    assert sys.float_info.min / 2 > 0
    assert torch.equal(torch.get_rng_state(), before)


def test_an_epoch_shows_a_crop_of_one_sequence_of_each_utterance():
    lengths = torch.tensor([30, 10, 4] * 20)
    sequences = [torch.cartesian_prod(torch.tensor([i]), torch.arange(n)).float() for i, n in enumerate(lengths)]
    owners = torch.arange(60) // 3
    epochs = Epochs(Examples(sequences, lengths, owners % 2, owners), new_model().recipe, seed=0)
    shown, starts = [], set()
    for epoch in range(20):
        items = [item[:frames] for batch in epochs.batches(epoch) for item, frames in zip(*batch[:2], strict=True)]
        for item in items:
            index, start = item[0].long().tolist()
            assert torch.equal(item, sequences[index][start : start + 10])
            assert len(item) == min(10, lengths[index])
            shown.append(index)
            starts.add(start)
        assert sorted(owners[shown[-len(items) :]].tolist()) == list(range(20))
    assert starts == set(range(21))
    np.testing.assert_allclose(np.bincount(np.array(shown) % 3) / 400, [30 / 44, 10 / 44, 4 / 44], atol=0.06)


@pytest.mark.parametrize(("priors", "share"), [("equal", 0.5), ("observed", 0.1)])
def test_a_rare_class_weighs_as_its_prior_says(priors, share):
    targets = [0] * 18 + [1] * 2
    recipe = new_model(SMALL | {"priors": priors, "batch_size": 20}).recipe
    (batch,) = Epochs(examples_of(sequences_of(targets), targets), recipe, seed=0).batches(0)
    assert batch.shares[batch.targets == 1].sum() == pytest.approx(share)


def test_whole_sequences_are_batched_with_little_padding():
    lengths = np.random.default_rng(0).integers(10, 200, 256)
    examples = examples_of([torch.ones(length, WIDTH) for length in lengths], [0] * 256)
    batches = list(Epochs(examples, new_model(SMALL | UNDISTORTED).recipe, seed=0).batches(0))
    assert sum(batch.features.sum() for batch in batches) == WIDTH * lengths.sum()
    assert sum(batch.features.numel() for batch in batches) < 1.1 * WIDTH * lengths.sum()


def test_voice_offsets_vary_as_utterances_do_within_their_classes(device):
    voices = torch.tensor([[1.0, -1, 0, 0], [-1, 1, 0, 0]])
    sequences = [(voice + torch.tensor([0, 0, 5 * target, 0])).expand(3, -1) for target in (0, 1) for voice in voices]
    recipe = new_model(SMALL | UNDISTORTED | {"voice_noise": 2}).recipe
    distortion = Distorter(examples_of(sequences, [0, 0, 1, 1]), recipe).to(device).draw(20_000)
    offsets = distortion(torch.zeros(20_000, 1, WIDTH, device=device))[:, 0].cpu()
    torch.testing.assert_close(offsets.T.cov(), 4 * voices.T.cov(correction=0), atol=0.2, rtol=0)


@pytest.mark.parametrize("settings", [{"max_epochs": 0}, {"max_epochs": None}, {"precision": "64-true"}], ids=str)
def test_a_bad_trainer_setting_gets_a_message(settings, job):
    with pytest.raises(InputError, match=f"trainer.{next(iter(settings))}"):
        descend(new_model(), with_trainer(job, **settings))


def test_a_loss_that_is_not_finite_gets_a_message(job):
    huge = [1e30 * sequence for sequence in job.training.sequences]
    with pytest.raises(InputError, match="diverged"):
        descend(new_model(), replace(job, training=examples_of(huge, TARGETS)))
