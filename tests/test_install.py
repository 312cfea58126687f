import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


def python(*words, **options):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_outside_the_checkout(source, tmp_path, cache_dir):
    if source == "wheel":
        python("-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", PROJECT)
        (package,) = tmp_path.glob("dist/*.whl")
    elif (PROJECT / ".git").exists():
        package = f"git+{PROJECT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, package)
    assert not (site / "conf").exists()

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    configs = python("-c", "from emotion.experiment import CONFIGS; print(CONFIGS)", **outside)
    assert configs.strip() == str(site / "emotion" / "conf")
    assert "UAR" in python(site / "bin" / "emotion", "train", "data.clips=2", f"cache_dir={cache_dir}", **outside)
