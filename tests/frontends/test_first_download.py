"""An encoder's first download."""

import huggingface_hub as hub
import pytest
from huggingface_hub import constants
from huggingface_hub.errors import HTTPError

import emotion
from emotion.errors import InputError
from emotion.frontends.whisper import Whisper
from tests.frontends.encoders import save_whisper

NAME = "openai/whisper-small"


def test_offline_the_ready_model_says_how_to_get_its_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="HF_HUB_OFFLINE forbids") as refusal:
        emotion.load("general")
    assert f"copy models--openai--whisper-small into {tmp_path}" in str(refusal.value)
    assert "frontend.name" not in str(refusal.value)
    with pytest.raises(InputError, match=r"give frontend\.name a folder"):
        Whisper(NAME)


@pytest.mark.parametrize("kind", [HTTPError, RuntimeError])
def test_a_broken_download_is_a_message(monkeypatch, kind):
    def download(*_, **__):
        raise kind("the peer closed the connection")

    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"download of the encoder .* failed \(the peer .* try again"):
        emotion.load("general")


def test_only_the_first_use_names_what_is_downloaded(tmp_path, monkeypatch, capsys):
    remote, local = save_whisper(tmp_path / "hub"), tmp_path / ("0" * 40)
    local.mkdir()

    def download(name, file, revision):
        (local / file).write_bytes((remote / file).read_bytes())
        return local / file

    monkeypatch.setattr(hub, "hf_hub_download", download)
    for announced in True, False:
        Whisper(NAME)
        assert (f"Downloading the encoder {NAME}" in capsys.readouterr().err) == announced
