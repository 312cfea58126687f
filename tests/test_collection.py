import subprocess
import sys
from pathlib import Path


def test_the_numerical_tests_collect_without_pyav_and_hydra():
    script = "import sys, pytest; sys.modules.update(av=None, hydra=None, omegaconf=None); sys.exit(pytest.main())"
    folders = [Path(__file__).parent / name for name in ("kernels", "frontends", "models", "pipeline")]
    words = [sys.executable, "-c", script, "--collect-only", "-qq", "--disable-plugin-autoload", *folders]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
