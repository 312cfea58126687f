"""The examples of docs/architecture.md work as they are printed, from another package."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import emotion

PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def install_examples(folder):
    """Each example's first line is a comment that names its file."""
    files = {f"mine/{Path(code.split()[1]).name}": code for code in examples("python")}
    files |= {config.split()[1]: config for config in examples("yaml")}
    groups = tomllib.loads(*examples("toml"))["project"]["entry-points"]
    files["mine-1.dist-info/METADATA"] = "Name: mine\nVersion: 1\n"
    files["mine-1.dist-info/entry_points.txt"] = "".join(
        f"[{group}]\n{kind} = {factory}\n" for group, kinds in groups.items() for kind, factory in kinds.items()
    )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")


def test_the_examples_train_and_predict(command, train, voices, cache_dir, tmp_path, monkeypatch):
    install_examples(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "recordings").mkdir()
    for file in voices.rglob("*.wav"):
        copy = shutil.copy(file, tmp_path / "recordings" / "_".join(file.parts[-3:]))
    overrides = [*examples("sh")[0].split()[2:], "data.drop=anger"]

    finished = command("train", "--config-dir", "conf", *overrides, f"cache_dir={cache_dir}", "hydra.run.dir=run")
    assert finished.status == 0, finished.err
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_bytes())
    assert (metrics["data"], metrics["predictions"]) == ("studio", 27)

    run = train(f"hydra.searchpath=[file://{tmp_path / 'conf'}]", *overrides)
    assert run.metrics["confusion"] == metrics["confusion"]
    assert emotion.load(run.model_path).predict(copy).label in metrics["labels"]
