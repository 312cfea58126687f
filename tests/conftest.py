import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def folder_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    folder = Path(os.environ[variable]).resolve()
    assert folder.is_dir(), f"{variable} names no folder"
    return folder


@pytest.fixture(params=DEVICES)
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def corpora():
    """A folder that holds emodb/, ravdess/, japanese_vowels/ and file-names/."""
    return folder_from("EMOTION_CORPORA")


@pytest.fixture(scope="session")
def golden():
    """A folder of the reference programs' outputs, those on recorded speech among them."""
    return folder_from("EMOTION_GOLDEN")
