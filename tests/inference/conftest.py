import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    """The default model, exported in a process of its own, so that all that it prints is seen."""
    pytest.importorskip("onnxscript")
    out = tmp_path_factory.mktemp("onnx") / "new folder" / "model.onnx"
    command = [sys.executable, "-m", "emotion", "export", trained.model_path, out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Wrote")
    return out
