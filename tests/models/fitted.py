"""Small labelled sequences, and models fitted to them."""

import torch

from emotion.models.base import MODELS, Examples, Task
from emotion.ragged import pad

WIDTH = 4


def sequences_of(targets, seed=0, separation=2.0):
    """Noise of uneven lengths around a point that depends on the class."""
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(8, 20, (len(targets),), generator=generator)
    return [
        torch.randn(length, WIDTH, generator=generator) + separation * torch.eye(WIDTH)[target]
        for length, target in zip(lengths, targets, strict=True)
    ]


def examples_of(sequences, targets):
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    return Examples(sequences, lengths, torch.as_tensor(targets), torch.arange(len(lengths)))


def build(settings, classes=3, seed=0, streams=((0, 1), (2, 3))):
    return MODELS.build(settings, task=Task(WIDTH, streams, 0.01, classes, seed, pretrained=not streams))


def fit(model, sequences, targets, device="cpu"):
    encoded, steps = model.to(device).encoder(*pad([sequence.to(device) for sequence in sequences]))
    encoded = [item[:length].cpu() for item, length in zip(encoded, steps, strict=True)]
    assert list(model.fit(examples_of(encoded, targets)))
    return model


def scores_of(model, sequences, device="cpu"):
    return model(*model.encoder(*pad([sequence.to(device) for sequence in sequences]))).cpu()
