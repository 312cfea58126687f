import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import NuSVC

from emotion.errors import InputError
from emotion.models.baselines.frames import LEAST_SCORE, sample_frames
from tests.models.fitted import build, examples_of, fit, scores_of, sequences_of


def overlapping(classes, seed=0):
    """Sequences whose classes overlap, their targets, and the same frame by frame."""
    targets = torch.tensor(classes).repeat(8)
    sequences = sequences_of(targets, seed, separation=1.0)
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    return sequences, targets, torch.cat(sequences), targets.repeat_interleave(lengths)


@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [0, 2, 3], [1, 3]], ids=str)
@pytest.mark.parametrize(
    ("kind", "peer"), [("nearest_neighbor", KNeighborsClassifier(1)), ("svm", NuSVC(nu=0.5, gamma=0.1, tol=1e-3))]
)
def test_the_scores_are_the_shares_of_the_votes_that_scikit_learn_casts(kind, peer, classes, device):
    sequences, targets, frames, frame_targets = overlapping(classes)
    model = fit(build({"kind": kind, "priors": "observed"}, classes=4), sequences, targets, device)
    peer.fit(frames.numpy(), frame_targets.numpy())
    test = overlapping(classes, seed=1)[0]
    shares = torch.stack([torch.eye(4)[peer.predict(sequence.numpy())].mean(0) for sequence in test])
    torch.testing.assert_close(scores_of(model, test, device)[:, classes], (shares[:, classes] + LEAST_SCORE).log())


def test_an_infeasible_nu_is_explained_and_equal_priors_cure_it():
    targets = [0] * 10 + [1]
    with pytest.raises(InputError, match=r"nu=0.5 is infeasible.*priors=equal"):
        fit(build({"kind": "svm", "priors": "observed"}), sequences_of(targets), targets)
    model = fit(build({"kind": "svm"}), sequences_of(targets), targets)
    assert scores_of(model, sequences_of([0, 1], seed=1)).argmax(1).tolist() == [0, 1]


def test_classes_that_coincide_leave_the_svm_no_margin():
    with pytest.raises(InputError, match="no margin"):
        fit(build({"kind": "svm"}), [torch.ones(10, 4)] * 2, [0, 1])


def test_back_propagation_equals_autograd_with_momentum(device):
    _, _, frames, targets = overlapping([0, 1, 2])
    wanted = torch.eye(3)[targets]
    perceptron = build({"kind": "mlp", "epochs": 20, "batch_size": len(frames)}).perceptron
    perceptron.initialise(torch.Generator().manual_seed(0))
    hidden, output = (layer.clone().requires_grad_() for layer in (perceptron.hidden, perceptron.output))
    optimiser = torch.optim.SGD([hidden, output], lr=0.3, momentum=0.2)

    for ours in perceptron.to(device).fit(frames.to(device), wanted.to(device), torch.Generator()):
        outputs = ((frames @ hidden[:-1] + hidden[-1]).sigmoid() @ output[:-1] + output[-1]).sigmoid()
        loss = (outputs - wanted).square().sum(1).mean() / 2
        torch.testing.assert_close(ours.cpu(), loss)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    torch.testing.assert_close(perceptron.hidden.cpu(), hidden)
    torch.testing.assert_close(perceptron.output.cpu(), output)


def test_boosting_weighs_its_members_as_scikit_learn_does():
    sequences, targets, frames, frame_targets = overlapping([0, 1, 2])
    model = fit(build({"kind": "adaboost", "rounds": 3, "epochs": 200, "priors": "observed"}), sequences, targets)
    members = iter(model.members)

    class NextMember(ClassifierMixin, BaseEstimator):
        def fit(self, frames, targets, sample_weight):
            self.member_, self.classes_ = next(members), torch.arange(3).numpy()
            return self

        def predict(self, frames):
            return self.member_(torch.tensor(frames)).argmax(1).numpy()

    peer = AdaBoostClassifier(NextMember(), n_estimators=3).fit(frames.numpy(), frame_targets.numpy())
    assert model.says.min() > 0
    torch.testing.assert_close(model.says, torch.tensor(peer.estimator_weights_).float())
    assert model.score(frames).argmax(1).tolist() == peer.predict(frames.numpy()).tolist()


@given(lengths=st.lists(st.integers(1, 30), min_size=1, max_size=8), most=st.integers(3, 150), balanced=st.booleans())
def test_a_sample_keeps_each_frame_with_its_class_and_stays_within_its_size(lengths, most, balanced):
    targets = torch.arange(len(lengths)) % 3
    numbered = torch.arange(sum(lengths)).float()[:, None].split(lengths)
    frames, sampled = sample_frames(examples_of(numbered, targets), most, balanced, torch.Generator().manual_seed(0))
    all_targets = targets.repeat_interleave(torch.tensor(lengths))
    assert torch.equal(all_targets[frames[:, 0].long()], sampled)
    if balanced:
        available = all_targets.bincount()
        quota = min(most // len(available), int(available.max()))
        assert sampled.bincount().tolist() == [quota] * len(available)
        assert len(frames.unique()) == available.clamp(max=quota).sum()
    else:
        assert len(frames.unique()) == len(frames) == min(most, sum(lengths))


def test_another_seed_samples_other_frames():
    sequences, targets, *_ = overlapping([0, 1, 2])
    first, second = (
        fit(build({"kind": "nearest_neighbor", "frames": 30}, seed=seed), sequences, targets) for seed in (0, 1)
    )
    assert not torch.equal(first.stored, second.stored)
