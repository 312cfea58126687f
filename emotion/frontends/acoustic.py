"""The default front end: prosody, spectral shape and spectral change, in narrow streams."""

from collections.abc import Sequence

import torch
from torch import Tensor

from emotion.errors import require, require_range
from emotion.frontends.base import FRONT_ENDS, FrontEnd
from emotion.frontends.cue_names import listed
from emotion.frontends.pitch import Pitch, Track, voiced_mean
from emotion.frontends.rasta_plp import rasta_filter
from emotion.frontends.spectra import (
    band_powers,
    cosine_basis,
    count_frames,
    fft_size,
    hann,
    round_half_up,
)
from emotion.kernels.precision import without_autocast
from emotion.ragged import silence_, zero_padding

BANDS, CEPSTRA = 24, 8
#: The bands stop short of what resamplers and codecs remove: MP3 at 24 kbit/s keeps nothing above 5.7 kHz.
LOWEST_HZ, HIGHEST_HZ, HIGHEST_SHARE_OF_RATE = 50.0, 5600.0, 0.45
#: Each band gains this share of its frame's power, because codecs hide their noise in the valleys of a spectrum.
MASKING = 1e-4
#: The power that masks even in silence. Its product with MASKING is so small that ONNX's optimiser would not add it.
BACKGROUND = 1e-6

#: The features in column order, with each column's mean and deviation on levelled speech.
SCALING: dict[str, tuple[list[float], list[float]]] = {
    "pitch": ([7.6], [0.65]),
    "relative_pitch": ([0.0], [0.31]),
    "melody": ([0.0], [0.24]),
    "glide": ([-0.1], [0.55]),
    "jitter": ([-4.3], [1.2]),
    "voicing": ([0.69], [0.42]),
    "periodicity": ([0.7], [0.32]),
    "aperiodicity": ([-1.5], [0.98]),
    "energy": ([-8.6], [3.1]),
    "loudness": ([0.14], [0.078]),
    "energy_slope": ([0.0], [0.85]),
    "shimmer": ([-1.2], [1.1]),
    "position": ([0.5], [0.29]),
    "cepstra": ([-14.0, 0.7, 0.2, 0.14, -0.08, -0.09, -0.15, -0.06], [2.8, 0.81, 0.56, 0.44, 0.36, 0.3, 0.24, 0.22]),
    "voiced_cepstra": ([0.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0.41, 0.4, 0.33, 0.25, 0.22, 0.17]),
    "rasta_cepstra": ([0.0, 0.1, -0.02, 0.0], [2.1, 0.59, 0.39, 0.32]),
    "relative_bands": ([-1.6, -1.2, -0.9, -0.6], [3.3, 3.5, 3.0, 2.9]),
    "loudness_slopes": ([0.0, 0.0, 0.0, 0.0], [0.021, 0.016, 0.013, 0.011]),
    "band_slopes": ([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0.025, 0.031, 0.025, 0.022, 0.022, 0.02, 0.02, 0.018]),
    "flux": ([0.05, 0.04, 0.032, 0.027], [0.051, 0.043, 0.032, 0.03]),
}

#: The features of each stream, and the name of the cue that they make.
STREAMS: dict[tuple[str, ...], str] = {
    ("pitch", "voicing", "periodicity", "energy", "glide"): "pitch level, with voicing and loudness",
    ("relative_pitch", "voicing", "periodicity", "energy", "energy_slope"): "loudness contour, with pitch and voicing",
    ("melody", "glide"): "pitch movement",
    ("jitter", "shimmer", "aperiodicity", "voicing"): "unsteady pitch and loudness, with voicing",
    ("position", "loudness", "relative_pitch", "voicing"): "timing of loudness, pitch and voicing",
    ("cepstra",): "spectral tilt and shape, with loudness",
    ("voiced_cepstra",): "variation of vowel quality",
    ("rasta_cepstra",): "modulation of loudness and spectral shape",
    ("relative_bands",): "band levels against their voiced mean",
    # These three are slopes of powers, and so grow with a band's level.
    ("loudness_slopes",): "onsets and decays, with levels of 4 bands",
    ("band_slopes",): "onsets and decays, with levels of 8 bands",
    ("flux",): "spectral flux, with band levels",
}
#: The cue of each feature that has no stream to itself, for a model that reads columns one by one.
PROSODIC_CUES = {
    "pitch": "pitch level",
    **dict.fromkeys(("relative_pitch", "melody", "glide"), "pitch movement"),
    **dict.fromkeys(("jitter", "shimmer"), "unsteady pitch and loudness"),
    **dict.fromkeys(("voicing", "periodicity", "aperiodicity"), "voicing"),
    **dict.fromkeys(("energy", "loudness", "energy_slope"), "loudness contour"),
    "position": "length",
}


@FRONT_ENDS.register("acoustic")
class Acoustic(FrontEnd):
    """Prosodic and spectral features over 25 ms every 10 ms, for speech that has been trimmed and levelled.

    Every feature is a continuous function of the waveform. `columns` maps each feature's name to its columns.
    """

    exportable = True
    window: Tensor
    mel_weights: Tensor
    cosines: Tensor

    def __init__(self, sample_rate: int = 16000) -> None:
        super().__init__()
        require_range("sample_rate", sample_rate, 4000, 192_000, whole=True)
        self.sample_rate = sample_rate
        self.shortest = round_half_up(0.025 * sample_rate)
        self.step = round_half_up(0.010 * sample_rate)
        self.hop = self.step / sample_rate
        self.pitch = Pitch(sample_rate, self.shortest, self.step)

        window = hann(self.shortest)
        self.register_buffer("window", (window / window.sum()).float(), persistent=False)
        self.register_buffer(
            "mel_weights", _mel_weights(sample_rate, fft_size(self.shortest)).float(), persistent=False
        )
        self.register_buffer("cosines", cosine_basis(BANDS, CEPSTRA).float() / BANDS, persistent=False)

        self.columns: dict[str, range] = {}
        centre: list[float] = []
        spread: list[float] = []
        for name, (means, deviations) in SCALING.items():
            self.columns[name] = range(len(centre), len(centre) + len(means))
            centre += means
            spread += deviations
        self.declare_scaling(centre, spread)
        (self.voicing,) = self.columns["voicing"]
        self.streams = tuple(tuple(column for name in stream for column in self.columns[name]) for stream in STREAMS)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        require(waveforms.shape[1] >= self.shortest, f"The acoustic front end needs at least {self.shortest} samples.")
        waveforms = silence_(waveforms.to(self.window.dtype, copy=True), lengths)
        frames = count_frames(lengths, self.shortest, self.step)
        with without_autocast(waveforms.device):
            bands = band_powers(waveforms, self.window, self.step, self.mel_weights)
            bands = bands + MASKING * (bands.sum(2, keepdim=True) + BACKGROUND)
            track, timing = self.pitch(waveforms, frames), _Timing(frames, bands.shape[1])
            features = _prosody(track, bands, timing) | self._spectral(bands, track.voicing, timing)
        return zero_padding(torch.cat([features[name] for name in SCALING], 2), frames), frames

    def cue_name(self, columns: Sequence[int]) -> str:
        features = tuple(
            dict.fromkeys(name for column in columns for name, own in self.columns.items() if column in own)
        )
        return STREAMS.get(features) or listed(PROSODIC_CUES.get(name) or STREAMS[name,] for name in features)

    def _spectral(self, bands: Tensor, voicing: Tensor, timing: "_Timing") -> dict[str, Tensor]:
        log_bands = bands.log()
        cepstra = log_bands @ self.cosines
        shape = cepstra[..., 1:7]
        broad = _merge(bands, 4).log()
        # Slopes are taken of powers under 1, not of logarithms, in which faint noise would swing as widely as speech.
        return {
            "cepstra": cepstra,
            "voiced_cepstra": (shape - voiced_mean(shape, voicing)) * voicing,
            "rasta_cepstra": rasta_filter(cepstra[..., :4]),
            "relative_bands": broad - voiced_mean(broad, voicing),
            "loudness_slopes": timing.slope((broad / 4).exp()),
            "band_slopes": timing.slope((0.15 * _merge(bands, 8).log()).exp()),
            "flux": _merge(timing.slope((log_bands / 4).exp()).abs(), 4),
        }


class _Timing:
    """Where the frames of a padded batch lie within their items."""

    def __init__(self, frames: Tensor, size: int) -> None:
        time = torch.arange(size, device=frames.device)
        frames = frames.clamp(min=1)[:, None]
        self.position = (time / frames)[..., None]
        self.before = (time - 1).clamp(min=0)
        self.after = torch.minimum(time + 1, frames - 1)[..., None]

    def slope(self, sequences: Tensor) -> Tensor:
        """Half the change from the frame before to the frame after. An item's end frames stand in for those beyond."""
        return (sequences.gather(1, self.after.expand_as(sequences)) - sequences.index_select(1, self.before)) / 2


def _prosody(track: Track, bands: Tensor, timing: _Timing) -> dict[str, Tensor]:
    pitch, voicing, periodicity = track
    relative_pitch = pitch - voiced_mean(pitch, voicing)
    pitch_slope = timing.slope(pitch) * voicing
    energy = bands.sum(2, keepdim=True).log()
    energy_slope = timing.slope(energy)
    return {
        "pitch": pitch,
        "relative_pitch": relative_pitch,
        "melody": relative_pitch * voicing,
        "glide": (pitch_slope / 0.03).tanh(),
        "jitter": (pitch_slope.abs() + 0.003).log(),
        "voicing": voicing,
        "periodicity": periodicity,
        "aperiodicity": (1.05 - periodicity.clamp(max=1)).log(),
        "energy": energy,
        "loudness": (energy / 4).exp(),
        "energy_slope": energy_slope,
        "shimmer": (energy_slope.abs() + 0.02).log(),
        "position": timing.position,
    }


def _merge(bands: Tensor, groups: int) -> Tensor:
    """The sums of neighbouring bands."""
    return bands.unflatten(2, (groups, -1)).sum(3)


def _mel_weights(sample_rate: int, size: int) -> Tensor:
    """[bins, bands]: triangles on the mel scale, each of which ends at its neighbours' peaks."""
    mels = torch.log1p(torch.fft.rfftfreq(size, 1 / sample_rate, dtype=torch.float64) / 700)
    lowest, highest = torch.log1p(torch.tensor([LOWEST_HZ, min(HIGHEST_HZ, HIGHEST_SHARE_OF_RATE * sample_rate)]) / 700)
    position = (mels - lowest) / (highest - lowest) * (BANDS + 1)
    return (1 - (position[:, None] - torch.arange(1, BANDS + 1)).abs()).clamp(min=0)
