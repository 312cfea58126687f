import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from emotion.models.base import ABSENT, Examples, Task
from emotion.models.meslin.blending import Prior, blend, combination
from emotion.models.meslin.model import MESLiN

WIDTH = 5


def fitted(counts, seed):
    """A model, with its training embeddings and their classes."""
    targets = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    embeddings = torch.randn(len(targets), 2 * WIDTH, generator=torch.Generator().manual_seed(seed)) + 3
    embeddings += 2 * torch.eye(2 * WIDTH)[targets]
    model = MESLiN(Task(WIDTH, (), 0.01, len(counts), 0), units=0)
    list(model.fit_embeddings(embeddings.clone(), Examples([], targets * 0 + 1, targets, torch.arange(len(targets)))))
    return model, embeddings, targets


@given(st.lists(st.integers(0, 6), min_size=2, max_size=5).filter(any), st.integers(0, 3), st.integers(0, 99))
def test_one_head_gives_the_blend_s_scores(counts, shared, seed):
    old, (model, embeddings, targets) = fitted([9, 9, 9, 0], seed + 100)[0], fitted(counts, seed)
    matches = torch.eye(len(counts), 4) * (torch.arange(4) < shared)
    prior = Prior.of(old.linear_form(), matches)
    wanted = blend(
        model, prior, prior.scores(embeddings), model(embeddings[:, None], None), targets, torch.tensor(counts)
    )
    scores, known = model(embeddings[:, None], None).double(), (torch.tensor(counts) > 0) | matches.any(1)
    torch.testing.assert_close(scores[:, known], wanted[:, known], atol=1e-3, rtol=1e-3)
    assert (scores[:, ~known] < ABSENT / 2).all()


def test_with_much_data_the_starting_scores_are_mapped_as_by_scikit_learn():
    random, targets = np.random.default_rng(0), np.arange(30_000) % 3
    scores = (random.normal(size=(len(targets), 3)) + np.eye(3)[targets] + 5) @ random.normal(size=(3, 3))
    old, counts = torch.from_numpy(scores), torch.full((3,), 1e4).double()
    mapping, _, offsets = combination(old, 0 * old, torch.from_numpy(targets), counts, torch.eye(3).double())
    reference = LinearDiscriminantAnalysis().fit(scores, targets).predict(scores)
    assert np.mean((old @ mapping.T + offsets).argmax(1).numpy() == reference) > 0.98
