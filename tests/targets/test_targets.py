"""Ratings, votes and corpus effects, from the heads up to a Trainer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as PeerRidge
from torch.nn.functional import one_hot

from emotion.concordance import concordance
from emotion.data.adaptation import PRIOR_UTTERANCES, speaker_offsets
from emotion.models.meslin import scatter
from emotion.models.meslin.corpus_effects import equal_weights, remove_confounding
from emotion.models.meslin.mixture import SharedMixture
from emotion.models.meslin.ridge import Ridge
from emotion.pipeline.pipeline import Pipeline
from emotion.training import GradientModule, MixtureModule, SpeechDataModule
from tests.models.fitted import sequences_of
from tests.training.sequences import datamodule, trainer

SMALL = {
    MixtureModule: {"kind": "meslin", "units": 8},
    GradientModule: {"kind": "lstm", "units": 8, "projection": 8, "batch_size": 8, "learning_rate": 0.03, "dropout": 0},
}


@given(st.integers(0, 999), st.floats(0.1, 5), st.floats(-3, 3))
def test_concordance_is_the_correlation_times_lin_s_bias_factor(seed, scale, shift):
    truth, noise = np.random.default_rng(seed).normal(size=(2, 30))
    predicted = scale * (truth + noise) + shift
    ratio, gap = (
        predicted.std() / truth.std(),
        (predicted.mean() - truth.mean()) / np.sqrt(predicted.std() * truth.std()),
    )
    expected = pearsonr(truth, predicted)[0] * 2 / (ratio + 1 / ratio + gap**2)
    assert concordance(truth[:, None], predicted[:, None]) == pytest.approx([expected])


@pytest.mark.parametrize(("count", "size"), [(30, 80), (80, 30)])
def test_the_ridge_head_is_scikit_learn_s(count, size, device):
    torch.manual_seed(0)
    points, wanted, weights = 3 * torch.randn(count, size) + 5, torch.randn(count, 2) + 1, torch.rand(count) + 0.1
    head = Ridge(size, 2, shrinkage=0.3).to(device)
    head.fit(points.clone(), wanted, weights, None)
    standard = (points - points.mean(0)) / points.std(0, correction=0)
    peer = PeerRidge(alpha=count * 0.3 / 0.7).fit(standard.double(), wanted.double(), weights / weights.mean())
    np.testing.assert_allclose(head(points.to(device)).cpu(), peer.predict(standard.double()), atol=1e-4)


@pytest.mark.parametrize("largest", [1e9, 1], ids=["factored", "iterated"])
def test_shares_of_votes_count_as_one_point_for_each_vote(largest, monkeypatch):
    monkeypatch.setattr(scatter, "LARGEST_TO_FACTOR", largest)
    torch.manual_seed(0)
    points, votes = torch.randn(60, 40), torch.randint(3, (60, 4))
    shared, repeated = SharedMixture(40, 3), SharedMixture(40, 3)
    list(shared.fit(points, votes[:, 0], shares=one_hot(votes, 3).float().mean(1)))
    list(repeated.fit(points.repeat_interleave(4, 0), votes.flatten()))
    torch.testing.assert_close(shared(points), repeated(points), atol=1e-3, rtol=0)


def test_class_means_become_the_class_effects_of_an_additive_model():
    torch.manual_seed(0)
    corpora = torch.tensor([0] * 90 + [1] * 30)
    classes = (torch.rand(120) < torch.where(corpora == 1, 0.8, 0.2)).long()
    embeddings, weights = (
        torch.randn(120, 5) + 4 * corpora[:, None] + classes[:, None] + 9,
        equal_weights(corpora, None),
    )
    expected = LinearRegression().fit(np.c_[classes, corpora], embeddings.double(), weights).coef_[:, 0]
    before = weights @ embeddings
    remove_confounding(embeddings, one_hot(classes).float(), corpora, weights)
    means = [np.average(embeddings[classes == each], 0, weights[classes == each]) for each in (0, 1)]
    np.testing.assert_allclose(means[1] - means[0], expected, atol=1e-3)
    torch.testing.assert_close(weights @ embeddings, before)
    assert corpora.bincount(weights).tolist() == pytest.approx([1, 1], rel=1e-5)


def changed(data, pipeline, change, **fields):
    utterances = tuple(replace(each, **change(number)) for number, each in enumerate(data.manifest.utterances))
    manifest = replace(data.manifest, utterances=utterances, **fields)
    return SpeechDataModule(manifest, pipeline, cache_dir=data.options.cache_dir, **data.hparams)


def test_a_corpus_that_has_mostly_one_class_is_not_taken_for_that_class(tmp_path):
    # Training: the second corpus is shifted and nearly all of class 1. Test: the reverse.
    classes = [0] * 36 + [1] * 4 + [1] * 36 + [0] * 4 + [0, 1] * 20
    shifted = [0] * 40 + [1] * 40 + [1, 0] * 20
    sequences = [
        each + 3 * shift * torch.eye(4)[3] for each, shift in zip(sequences_of(classes, 0, 0.5), shifted, strict=True)
    ]
    pooled = datamodule(tmp_path, {"kind": "meslin", "units": 0}, sequences, classes, ["train"] * 80 + ["test"] * 40)
    apart = changed(pooled, pooled.pipeline.copy_to_train(), lambda number: {"corpus": "ab"[shifted[number]]})
    scores = []
    for data in (pooled, apart):
        trainer().fit(module := MixtureModule(data.pipeline), data)
        scores.append(trainer().test(module, data, verbose=False)[0]["test/uar"])
    assert scores[0] < 0.6 < 0.75 < scores[1]


@pytest.mark.parametrize("kind", SMALL)
def test_ratings_are_learned_on_their_own_scales(kind, tmp_path, device):
    torch.manual_seed(0)
    levels = torch.rand(90, 2)
    sequences = [
        each + 4 * torch.cat([own, 0 * own]) for each, own in zip(sequences_of([0] * 90, 0, 0), levels, strict=True)
    ]
    truth = levels * torch.tensor([4, 2000]) + torch.tensor([1, -1000])
    plain = datamodule(tmp_path, SMALL[kind], sequences, [0] * 90, ["train"] * 50 + ["validation"] * 20 + ["test"] * 20)
    pipeline = Pipeline(**plain.pipeline.settings | {"labels": ["arousal", "valence"], "target": "ratings"})
    data = changed(
        plain, pipeline, lambda number: {"ratings": tuple(truth[number].tolist())}, ratings=("arousal", "valence")
    )
    fitter, module = trainer(max_epochs=12, accelerator=device.type), kind(pipeline)
    fitter.fit(module, data)
    assert fitter.callback_metrics["validation/ccc"] > 0.7
    module.save(tmp_path / "model.safetensors", data)
    (batch,) = fitter.predict(module, data)
    assert concordance(truth[batch["utterances"]].numpy(), batch["ratings"]).min() > 0.8
    assert (truth[:50].amin(0).numpy() <= batch["ratings"]).all()
    assert (batch["ratings"] <= truth[:50].amax(0).numpy()).all()


def test_gradient_training_takes_the_shares_of_the_votes(tmp_path):
    settings = SMALL[GradientModule] | {"label_smoothing": 0, "pooling": "answers"}
    plain = datamodule(tmp_path, settings, sequences_of([0] * 24, 0, 0), [0] * 24)
    data = changed(plain, plain.pipeline, lambda _: {"votes": ("0", "0", "0", "1")})
    fitter, module = trainer(max_epochs=25), GradientModule(data.pipeline)
    fitter.fit(module, data)
    np.testing.assert_allclose(fitter.predict(module, data)[0]["probabilities"].mean(0), [0.75, 0.25, 0], atol=0.05)


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=30))
def test_a_speaker_s_offset_is_their_shrunk_distance_from_the_mean(voices):
    means = np.random.default_rng(0).normal(size=(len(voices), 3))
    for voice, offset in zip(voices, speaker_offsets(means, voices), strict=True):
        own = means[[each == voice for each in voices]]
        share = len(own) / (len(own) + PRIOR_UTTERANCES) if voice else 0
        np.testing.assert_allclose(offset, share * (own.mean(0) - means.mean(0)), atol=1e-6)
