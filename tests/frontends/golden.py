"""The reference programs' outputs, as test cases."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

#: The golden files that hold no recorded speech. The others come from the `golden` fixture.
BUNDLED = Path(__file__).parents[1] / "golden"


@dataclass(frozen=True)
class Case:
    file: Path
    name: str
    sample_rate: int
    settings: dict

    def __str__(self):
        return f"{self.file.stem}-{self.name}"

    def inputs(self, dtype=torch.float32, device="cpu"):
        """The waveform as a batch of one, and its length."""
        with np.load(self.file) as arrays:
            waveform = torch.from_numpy(arrays["x"]).to(device, dtype)
        return waveform[None], torch.tensor([len(waveform)], device=device)

    def expected(self, stage=""):
        """The reference output, or an intermediate one such as "spectrum". None where the file lacks it."""
        key = f"{self.name}__{stage}" if stage else self.name
        with np.load(self.file) as arrays:
            return torch.from_numpy(arrays[key]) if key in arrays else None


def cases(frontend, folder=BUNDLED, pattern="*.npz"):
    """Every case of one front end in the folder's files."""
    found = []
    for file in sorted(folder.glob(pattern)):
        with np.load(file) as arrays:
            for name, settings in json.loads(str(arrays["cases"])).items():
                if settings.pop("frontend") == frontend:
                    found.append(Case(file, name, int(arrays["fs"]), settings))
    assert found, f"no {frontend} cases in {folder}"
    return found


def speech_cases(frontend, folder):
    return cases(frontend, folder, "speech_*.npz")


def error(output, expected):
    """The largest difference, as a fraction of the largest reference value."""
    assert output.shape == expected.shape
    return float((output.cpu().double() - expected).abs().max() / expected.abs().max())
