"""The feature extractors of wav2vec2 and w2v-BERT, in torch and for a ragged batch."""

from typing import Any

import torch
from torch import Tensor, nn

from emotion.frontends.spectra import count_frames, fft_size, power_spectrum
from emotion.ragged import mean_over_time, zero_padding

#: Samples in a frame of the filter banks, and between two frames.
WINDOW, STEP = 400, 160
PREEMPHASIS = 0.97


def standardised(sequences: Tensor, lengths: Tensor, correction: int) -> Tensor:
    """(x − mean)/√(variance + 10⁻⁷) over each item's time, in [batch, time, width], with zeros after its end."""
    # Without this shift, the rounding of a constant column's mean would be magnified 3,000 times.
    shifted = sequences - sequences[:, :1]
    centred = zero_padding(shifted - mean_over_time(shifted, lengths)[:, None], lengths)
    variance = centred.square().sum(1, keepdim=True) / (lengths - correction)[:, None, None]
    return centred * (variance + 1e-7).rsqrt()


class Waveform(nn.Module):
    """What `Wav2Vec2FeatureExtractor` computes: the samples, standardised if the encoder was trained so."""

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.normalise = extractor.do_normalize

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return standardised(waveforms[..., None], lengths, 0)[..., 0] if self.normalise else waveforms, lengths


class FilterBanks(nn.Module):
    """What `SeamlessM4TFeatureExtractor` computes: Kaldi's log-mel bands, standardised, `stride` frames a row."""

    window: Tensor
    mel_weights: Tensor

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.stride = extractor.stride
        self.step, self.shortest = STEP * self.stride, WINDOW + STEP * max(1, self.stride - 1)
        # Kaldi's samples are 16-bit integers.
        self.register_buffer("window", 2**15 * torch.from_numpy(extractor.window).float(), persistent=False)
        self.register_buffer("mel_weights", torch.from_numpy(extractor.mel_filters).float(), persistent=False)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, counts = waveforms.unfold(1, WINDOW, STEP), count_frames(lengths, WINDOW, STEP)
        frames = frames - frames.mean(2, keepdim=True)
        frames = frames - PREEMPHASIS * torch.cat([frames[..., :1], frames[..., :-1]], dim=2)
        power = power_spectrum(frames * self.window, fft_size(WINDOW)) @ self.mel_weights
        levels = standardised(power.clamp(min=torch.finfo(torch.float32).eps).log(), counts, 1)
        return levels.unfold(1, self.stride, self.stride).mT.flatten(2), counts // self.stride
