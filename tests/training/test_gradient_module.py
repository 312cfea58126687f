import copy
from functools import partial

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint
from lightning.pytorch.tuner import Tuner
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn.functional import cross_entropy

from emotion.errors import InputError
from emotion.models.recipe import Recipe
from emotion.training import GradientModule, MixtureModule, SelfFittingModule
from emotion.training.feature_noise import FeatureNoise
from emotion.training.gradient_module import rate_factor
from tests.models.fitted import WIDTH, sequences_of
from tests.models.paper_cell import PAPER, respond
from tests.training.sequences import datamodule, trainer

TARGETS = [0, 1, 2] * 8 + [0, 1, 2, 2] * 8
SPLITS = ["train"] * 24 + ["validation"] * 16 + ["test"] * 16
SMALL = {"kind": "lstm", "units": 8, "projection": 8, "batch_size": 8, "learning_rate": 0.03, "crop": 0.1}
UNDISTORTED = {"crop": None, "voice_noise": 0, "offset_noise": 0, "scale_noise": 0}


@pytest.fixture
def data_for(tmp_path):
    torch.manual_seed(0)
    return lambda model, separation=2.0: datamodule(
        tmp_path, model, sequences_of(TARGETS, 0, separation), TARGETS, SPLITS
    )


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({}, {}),
        ({}, {"precision": "bf16-mixed", "gradient_clip_val": 1.0}),
        ({"batch_size": 2}, {"accumulate_grad_batches": 4}),
        ({"batch_size": 1, "bidirectional": True}, {"max_epochs": 2}),
        (PAPER | {"truncation": 4, "learning_rate": 0.1}, {}),
    ],
    ids=["default", "mixed", "accumulated", "single items", "paper"],
)
def test_it_learns(settings, arguments, data_for, device):
    data, fitter = data_for(SMALL | settings), trainer(accelerator=device.type, **arguments)
    fitter.fit(module := GradientModule(data.pipeline), data)
    assert fitter.test(module, data, verbose=False)[0]["test/uar"] > 0.85
    assert fitter.optimizers[0].param_groups[0]["lr"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        (GradientModule, SMALL),
        (MixtureModule, {"kind": "meslin", "units": 8}),
        (SelfFittingModule, {"kind": "nearest_neighbor"}),
    ],
    ids=["gradients", "mixture", "baseline"],
)
def test_logged_scores_are_those_of_the_predictions_and_survive_a_checkpoint(kind, model, data_for, tmp_path, device):
    data, kept = data_for(model, separation=0.4), ModelCheckpoint(tmp_path, monitor="validation/loss")
    fitter = trainer(accelerator=device.type, callbacks=[kept], enable_checkpointing=True)
    fitter.fit(kind(data.pipeline), data)
    module = kind.load_from_checkpoint(kept.best_model_path, weights_only=True)
    assert fitter.validate(module, data, verbose=False)[0]["validation/loss"] == pytest.approx(
        kept.best_model_score.item()
    )

    (logged,), batches = fitter.test(module, data, verbose=False), fitter.predict(module, data)
    utterances, probabilities = (
        np.concatenate([each[key] for each in batches]) for key in ("utterances", "probabilities")
    )
    truth = np.array(TARGETS)[utterances]
    assert sorted(utterances) == list(range(40, 56))
    assert logged["test/uar"] == pytest.approx(balanced_accuracy_score(truth, probabilities.argmax(1)))
    weights = compute_sample_weight("balanced", truth)
    assert logged["test/loss"] == pytest.approx(log_loss(truth, probabilities, sample_weight=weights), rel=1e-4)


def test_a_mixture_from_batches_is_that_from_all_codes_at_once(data_for, monkeypatch):
    monkeypatch.setattr("emotion.training.samplers.NUMBERS_PER_BATCH", 300)
    data = data_for({"kind": "meslin", "units": 8})
    fitter, pipeline = trainer(), data.pipeline
    fitter.fit(MixtureModule(pipeline), data)
    assert fitter.num_training_batches > 3
    embeddings = [pipeline.encode(each[None], torch.tensor([len(each)]))[0][0] for each in sequences_of(TARGETS)[:24]]
    whole = copy.deepcopy(pipeline.model.mixture)
    list(whole.fit(torch.cat(embeddings), torch.tensor(TARGETS[:24])))
    torch.testing.assert_close(pipeline.model.mixture.state_dict(), whole.state_dict(), atol=1e-2, rtol=1e-3)


def test_a_module_names_the_one_that_suits_a_pipeline(data_for):
    with pytest.raises(InputError, match="MixtureModule"):
        GradientModule(data_for({"kind": "meslin", "units": 8}).pipeline)
    with pytest.raises(InputError, match="GradientModule"):
        MixtureModule(data_for(SMALL).pipeline)


@pytest.mark.parametrize("truncation", [1, 3])
def test_truncated_updates_are_those_of_a_literal_loop(truncation, tmp_path):
    settings = {"truncation": truncation, "learning_rate": 0.05, "weight_decay": 0, "label_smoothing": 0}
    (item,) = sequences_of([1])
    data = datamodule(tmp_path, PAPER | UNDISTORTED | settings, [item], [1])
    model, literal = data.pipeline.model, copy.deepcopy(data.pipeline.model)
    trainer(max_epochs=2).fit(GradientModule(data.pipeline, schedule_epochs=4), data)
    optimiser = torch.optim.Adam(literal.parameters())
    pieces = ((item - item.mean(0)) / item.std(0, correction=0)).split(truncation)
    for epoch in range(2):
        output = content = torch.zeros(5)
        for number, frames in enumerate(pieces):
            optimiser.param_groups[0]["lr"] = 0.05 * rate_factor((epoch + number / len(pieces)) / 4)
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


def test_an_optimizer_and_a_scheduler_of_one_s_own_set_the_rates(data_for):
    data, rates = data_for(SMALL), []
    watch = LambdaCallback(on_train_epoch_start=lambda each, _: rates.append(each.optimizers[0].param_groups[0]["lr"]))
    halving = partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5)
    trainer(callbacks=[watch]).fit(GradientModule(data.pipeline, partial(torch.optim.SGD, lr=0.8), halving), data)
    assert rates == [0.8, 0.4, 0.2, 0.1]


def test_an_epoch_shows_a_crop_of_each_utterance_and_the_ranks_divide_each_batch(tmp_path):
    lengths = [30, 10, 4] * 7
    sequences = [torch.cartesian_prod(torch.tensor([i]), torch.arange(n)).float() for i, n in enumerate(lengths)]
    data = datamodule(tmp_path, SMALL, sequences, [0, 1, 2] * 7)
    data.setup("fit")
    loader, starts = data.train_dataloader(), set()
    for epoch in range(30):
        loader.sampler.set_epoch(epoch)
        items = [item[:frames] for batch in loader for item, frames in zip(*batch[:2], strict=True)]
        for item in items:
            index, start = item[0].long().tolist()
            assert torch.equal(item, sequences[index][start : start + 10])
            starts.add(start)
        assert sorted(int(item[0, 0]) for item in items) == list(range(21))
    assert starts == set(range(21))

    def shards(ranks):
        samplers = (
            type(loader.sampler)(loader.sampler.examples, loader.sampler.recipe, ranks=ranks, rank=rank)
            for rank in range(ranks)
        )
        return [sorted(np.concatenate([draw.indices for draw in step])) for step in zip(*samplers, strict=True)]

    assert shards(3) == shards(1)
    assert [sorted(set(step)) for step in shards(9)] == shards(1)


@pytest.mark.parametrize(("priors", "share"), [("equal", 0.5), ("observed", 0.1)])
def test_a_rare_class_weighs_as_its_prior_says(priors, share, tmp_path):
    targets = [0] * 18 + [1] * 2
    settings = SMALL | {"priors": priors, "batch_size": 20, "label_smoothing": 0}
    data = datamodule(tmp_path, settings, sequences_of(targets), targets)
    # The output's weights start at zero, so its biases are every item's scores.
    losses = -data.pipeline.model.output.bias.detach().log_softmax(0)
    trainer(max_epochs=1).fit(module := GradientModule(data.pipeline), data)
    assert module.history[0]["train/loss"] == pytest.approx((1 - share) * losses[0] + share * losses[1])


def test_whole_sequences_are_batched_with_little_padding(tmp_path):
    lengths = np.random.default_rng(0).integers(10, 200, 256)
    data = datamodule(tmp_path, SMALL | UNDISTORTED, [torch.ones(length, WIDTH) for length in lengths], [0] * 256)
    data.setup("fit")
    batches = [batch.sequences for batch in data.train_dataloader()]
    assert sum(batch.sum() for batch in batches) == WIDTH * lengths.sum()
    assert sum(batch.numel() for batch in batches) < 1.1 * WIDTH * lengths.sum()


def test_voice_offsets_vary_as_utterances_do_within_their_classes(device):
    voices = torch.tensor([[1.0, -1, 0, 0], [-1, 1, 0, 0]])
    means = torch.stack([voice + torch.tensor([0, 0, 5 * target, 0]) for target in (0, 1) for voice in voices])
    noise = FeatureNoise(means, torch.eye(2)[[0, 0, 1, 1]], Recipe(voice_noise=2), device)
    offsets = noise.draw(20_000)(torch.zeros(20_000, 1, WIDTH, device=device))[:, 0].cpu()
    torch.testing.assert_close(offsets.T.cov(), 4 * voices.T.cov(correction=0), atol=0.2, rtol=0)


def test_a_loss_that_is_not_finite_gets_a_message(data_for):
    data = data_for(SMALL)
    with pytest.raises(InputError, match="diverged"):
        trainer().fit(GradientModule(data.pipeline, partial(torch.optim.SGD, lr=1e30)), data)


@pytest.mark.parametrize("kind", [GradientModule, MixtureModule])
@pytest.mark.parametrize(
    "arguments", [{"overfit_batches": 1}, {"fast_dev_run": True}, {"limit_train_batches": 1}], ids=str
)
def test_a_trainer_s_debugging_arguments_work(kind, arguments, data_for):
    data = data_for(SMALL if kind is GradientModule else {"kind": "meslin", "units": 8})
    trainer(**arguments).fit(module := kind(data.pipeline), data)
    assert np.isfinite(module.history[-1]["train/loss"])


def test_the_tuner_finds_a_learning_rate_that_the_fit_then_takes(data_for, tmp_path):
    data, fitter = data_for(SMALL), trainer(default_root_dir=tmp_path, max_epochs=20)
    module = GradientModule(data.pipeline)
    found = Tuner(fitter).lr_find(module, datamodule=data, num_training=20, early_stop_threshold=None).suggestion()
    (fitter := trainer(max_epochs=1)).fit(module, data)
    assert fitter.optimizers[0].param_groups[0]["initial_lr"] == pytest.approx(found)


def test_a_checkpoint_from_the_end_of_validation_resumes(data_for, tmp_path):
    data, kept = data_for(SMALL), ModelCheckpoint(tmp_path, save_on_train_epoch_end=False)
    trainer(max_epochs=2, callbacks=[kept], enable_checkpointing=True).fit(GradientModule(data.pipeline), data)
    trainer().fit(module := GradientModule(data.pipeline), data, ckpt_path=kept.best_model_path)
    assert len(module.history) == 4


@pytest.mark.parametrize(
    "change", [{"labels": ["2", "1", "0"]}, {"frontend": {"kind": "precomputed", "columns": 4, "hop": 0.02}}], ids=str
)
def test_a_module_refuses_the_data_of_another_pipeline(change, data_for):
    data = data_for(SMALL)
    with pytest.raises(InputError, match="module's pipeline"):
        trainer().test(GradientModule(data.pipeline.settings | change), data)
