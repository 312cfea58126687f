import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import welch

from emotion.data.manifest import Manifest
from emotion.data.scenes import Recorded
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.experiment import compose, typed
from emotion.models.meslin import MESLiN
from emotion.ragged import pad
from emotion.training.augmentation import Augmentation
from emotion.workflows.building import build_pipeline, chosen_copies
from emotion.workflows.settings import TrainSettings
from tests.training.runs import predictions

RATE = 16000
CLIPS = [torch.from_numpy(speak(Voice(), seconds, seed)) for seed, seconds in enumerate((1.3, 0.03, 0.7, 2.1))]
STANDARD = Augmentation(degraded=2)


def copies(clips, seeds, augmentation=STANDARD, rate=RATE, device="cpu"):
    """For each copy, each clip's samples."""
    batches = augmentation.copies(pad([clip.to(device) for clip in clips]), [[seed] for seed in seeds], rate, 400)
    result = []
    for waveforms, lengths in batches:
        assert not any(row[length:].any() for row, length in zip(waveforms, lengths, strict=True))
        result.append([row[:length].cpu() for row, length in zip(waveforms, lengths, strict=True)])
    return result


def share_of_power(samples, low, high):
    hertz, power = welch(samples.numpy(), RATE, nperseg=512)
    return power[(hertz >= low) & (hertz <= high)].sum() / (power.sum() + 1e-30)


def test_a_copy_depends_on_its_own_sound_and_seed_alone(device):
    together = copies(CLIPS, range(4), device=device)
    for seed, clip in enumerate(CLIPS):
        for (alone,), batch in zip(copies([clip], [seed]), together, strict=True):
            torch.testing.assert_close(batch[seed], alone, atol=2e-3 if device.type == "cuda" else 1e-5, rtol=0)
    assert len({copy.sum().item() for copy in copies(CLIPS[:1] * 20, range(20))[0]}) == 20


def test_the_telephone_copy_lacks_the_high_band_and_the_other_has_noisy_ends():
    white = torch.randn(RATE, generator=torch.Generator().manual_seed(0)) / 10
    rooms, telephones = copies([white] * 40, range(40))
    assert max(share_of_power(copy, 4200, 8000) for copy in telephones) < 1e-4
    assert min(share_of_power(copy, 4200, 8000) for copy in rooms) > 0.003
    ends = [20 * (copy[:3000].std() / white.std()).log10() for copy in rooms]
    assert -45 < min(ends) < -25
    assert -14 < max(ends) < 0
    assert min(map(len, telephones)) < 1.3 * RATE < 1.7 * RATE < max(map(len, telephones))


@pytest.mark.parametrize("rate", [4000, 8000, 44100])
def test_silence_and_other_rates_give_finite_copies(rate):
    for batch in copies([torch.zeros(500), *CLIPS], range(5), rate=rate):
        assert all(copy.isfinite().all() and len(copy) >= 400 for copy in batch)


def test_making_copies_never_waits_for_the_device():
    batch = torch.empty(3, RATE, device="meta"), torch.empty(3, dtype=torch.long, device="meta")
    made = list(Augmentation([0.9], degraded=2).copies(batch, [[0], [1], [2]], RATE, 400))
    assert [len(waveforms) for waveforms, _ in made] == [3] * 3


def test_a_user_s_noise_and_rooms_reach_about_half_the_copies(tmp_path):
    for name in ("noise", "rooms"):
        (tmp_path / name).mkdir()
    soundfile.write(tmp_path / "noise" / "whine.flac", np.sin(2 * np.pi * 6000 * np.arange(44100) / 44100) / 2, 44100)
    soundfile.write(tmp_path / "rooms" / "echo.wav", np.isin(np.arange(9000), [5000, 7400]) / 2, RATE)
    recorded = Recorded.read(str(tmp_path / "noise"), str(tmp_path / "rooms"), RATE)
    pulse = torch.zeros(RATE).index_fill(0, torch.tensor(RATE // 2), 1)
    rooms, _ = copies([pulse] * 100, range(100), Augmentation(degraded=2, recorded=recorded))
    assert 30 < sum(share_of_power(copy[:3000], 5900, 6100) > 0.9 for copy in rooms) < 70
    assert 25 < sum(abs(copy.abs().topk(2).indices.diff().abs() - 2400) < 2 for copy in rooms) < 60


def test_a_user_s_folder_is_part_of_the_cache_s_key(train, trained, tmp_path):
    def run(seed):
        soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(seed).normal(0, 0.1, RATE), RATE)
        return predictions(train(f"augment.noise={tmp_path}"))

    assert predictions(trained) != run(0) != run(1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["augment.noise={}/gone"], "must name a folder"),
        (["augment.rooms={}/empty"], "holds no recordings"),
        (["augment.noise={}"], "quiet.wav: silent"),
        (["augment=none", "augment.noise={}"], "need augment.copies"),
        (["augment.copies=-1"], "between 0 and 30"),
        (["augment.copies=1", "frontend=precomputed", "frontend.columns=2"], "not of sequences"),
    ],
)
def test_bad_settings_get_a_message(train, tmp_path, overrides, message):
    (tmp_path / "empty").mkdir()
    soundfile.write(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(InputError, match=message):
        train(*(override.format(tmp_path) for override in overrides))


@pytest.mark.parametrize(
    ("override", "degraded", "speeds"),
    [
        ("seed=0", 2, []),
        ("model=lstm", 2, [0.9, 1.1]),
        ("augment.speeds=[0.8]", 2, [0.8]),
        *((plain, 0, []) for plain in ("augment=none", "data=susas", "prepare.level=false", "frontend=precomputed")),
        *((f"experiment=paper_{name}", 0, []) for name in ("meslin", "meslin_literal", "lstm_mfcc", "lstm_lyon")),
    ],
)
def test_who_gets_which_copies(override, degraded, speeds):
    settings = typed(compose("train", [override]), TrainSettings)
    settings.frontend |= {"columns": 2} if "columns" in settings.frontend else {}
    plain, count = chosen_copies(settings.augment, build_pipeline(settings, Manifest("none", ())))
    assert (count, list(plain)) == (degraded, speeds)


def test_copies_stay_with_their_originals_and_are_not_scored(train, monkeypatch):
    def fit(model, embeddings, examples):
        counts.append(examples.owners.bincount().tolist())
        return plain_fit(model, embeddings, examples)

    counts, plain_fit = [], MESLiN.fit_embeddings
    monkeypatch.setattr(MESLiN, "fit_embeddings", fit)
    assert train().metrics["predictions"] == 36
    assert max(map(len, counts[:-1])) == 24
    assert counts[-1] == [3] * 36
    assert {count for each in counts for count in each} == {3}
