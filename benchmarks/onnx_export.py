"""Exported models against PyTorch on real clips from 0.5 to 9 s. The models are trained on EmoDB."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from benchmarks.harness import Row, corpus, data, train
from emotion.audio import audio_files, decode
from emotion.inference.model_file import load_model
from emotion.inference.onnx_export import OneClip, export

SYSTEMS = (("acoustic", "meslin"), ("rasta_plp", "meslin"), ("mfcc", "lstm"))


def run() -> Iterator[Row]:
    clips = sorted((decode(file, 16000) for file in audio_files(corpus("emodb"))), key=len)
    sample = [*clips[::10], clips[-1], *(clip[8000:16000] for clip in clips[::50])]
    for frontend, model in SYSTEMS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            train(*data("emodb"), f"frontend={frontend}", f"model={model}", "trainer.max_epochs=3", folder=folder)
            yield from compare(f"{model} on {frontend}", folder, [clip[None] for clip in sample])


def compare(name: str, folder: Path, clips: list[np.ndarray]) -> Iterator[Row]:
    saved, path = load_model(folder / "model.safetensors"), folder / "model.onnx"
    export(saved, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, module = onnxruntime.InferenceSession(path, options), OneClip(saved.pipeline)

    def by_onnx() -> np.ndarray:
        return np.concatenate([session.run(None, {"waveform": clip})[0] for clip in clips])

    @torch.inference_mode()
    def by_torch() -> np.ndarray:
        return torch.cat([module(torch.from_numpy(clip)) for clip in clips]).numpy()

    yield Row(f"{name}: largest difference over {len(clips)} clips", f"{np.abs(by_onnx() - by_torch()).max():.1e}")
    yield Row(f"{name}: file", f"{path.stat().st_size / 1e6:.2f} MB")
