from emotion.data.protocols import Columns
from emotion.data.sources import load_manifest
from emotion.data.splits import plan_folds


def tree(root, names):
    """Small files at these relative paths, each holding its own name."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def table_manifest(folder, content, ratings=False, **settings):
    (folder / "table.csv").write_text(content, "utf-8")
    return load_manifest({"kind": "table", "path": folder / "table.csv", **settings}, folder, ratings=ratings)


def planned(manifest, kind, **settings):
    columns = Columns.of(manifest, [str(index) for index, _ in enumerate(manifest.utterances)], 0)
    return columns, plan_folds(columns, {"kind": kind, "validation_share": 0.2, **settings})
