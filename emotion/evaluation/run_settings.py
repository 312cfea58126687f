"""Which of a run's settings can change its result, and which tell it from other runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

Settings = dict[str, str]

#: Settings that say only where the work is done and how it is shown.
INCIDENTAL = re.compile(r"cache_.*|batch_seconds|(logger|report)(\..*)?|trainer\.(accelerator|devices|strategy)")
#: The keys that say what a group of settings describes.
HEADS = (".kind", "._target_")
#: Settings whose defaults the model gives.
BY_MODEL = ("optimizer.", "augment.speeds")
#: The names under which a comparison treats a run's source code and saved model as settings.
ORIGIN = ("code", "model_path")
#: How a run's notes name the settings of its command that it did not use.
UNUSED = re.compile(r"These settings have no effect on this run: (.*)\.")


def unused_settings(notes: Iterable[str]) -> set[str]:
    return {name for note in notes if (found := UNUSED.fullmatch(note)) for name in found[1].split(", ")}


def effective_settings(runs: Sequence[Settings], unused: Sequence[set[str]]) -> list[Settings]:
    """Each run's settings without the incidental ones, and without those that such a pipeline says it does not use."""

    def pipeline(settings: Settings) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in settings.items() if item[0].startswith(("frontend.", "model.kind")))

    idle: dict[frozenset, set[str]] = defaultdict(set)
    for settings, names in zip(runs, unused, strict=True):
        # Whether a model uses one of its own settings depends on its others.
        idle[pipeline(settings)] |= {name for name in names if not name.startswith("model.")}
    return [
        {
            name: value
            for name, value in settings.items()
            if not INCIDENTAL.fullmatch(name) and names.isdisjoint([name, *_groups(name)])
        }
        for settings in runs
        for names in [idle[pipeline(settings)]]
    ]


def distinguishing_settings(runs: Sequence[Settings]) -> list[Settings]:
    """Each run's settings that differ between runs, under the names that `abbreviated` gives them.

    - A kind or class stands for the rest of its group: `model.units` shows only if runs of one kind differ in it.
    - A setting whose default the model gives is of the model's group, and is left out where it copies one of those.
    - Outside such groups, null means the default, and is not shown.
    - A run does not differ by lacking a setting that its verb or its code does not record.
    - Where most runs are by one code, what they all share is shown only on the others, unless it is a kind.
    """
    codes = Counter(run.get("code") for run in runs)
    usual = {code for code, count in codes.items() if 2 * count > len(runs)}
    runs = [{name: value for name, value in run.items() if value != "null" or _scope(name, run, ())} for run in runs]
    distinguishing: list[set[str]] = [set() for _ in runs]
    for name in sorted({name for run in runs for name in run}, key=lambda name: name.startswith(BY_MODEL)):
        scopes = defaultdict(list)
        for run, told in zip(runs, distinguishing, strict=True):
            scopes[_scope(name, run, BY_MODEL)].append((run, told))
        for peers in scopes.values():
            members = [run for run, _ in peers]
            leaders = [each for each in peers[0][1] if each.startswith("model.") and name.startswith(BY_MODEL)]
            copied = any(all(run.get(name) == run.get(leader) for run in members) for leader in leaders)
            if _differs(name, members) and not copied:
                most = [run for run in members if run.get("code") in usual]
                shared = not (name.endswith(HEADS) or _differs(name, most))
                for run, told in peers:
                    if not (shared and run.get("code") in usual):
                        told.add(name)
    return [
        abbreviated({name: run[name] for name in run if name in told})
        for run, told in zip(runs, distinguishing, strict=True)
    ]


def abbreviated(settings: Mapping[str, str]) -> Settings:
    """Short forms: `model=svm` for `model.kind=svm`, and `optimizer=SGD` for `optimizer._target_=torch.optim.SGD`."""
    return {
        name.rpartition(".")[0] if name.endswith(HEADS) else name: (
            value.rpartition(".")[2] if name.endswith("._target_") else value
        )
        for name, value in settings.items()
    }


def overrides(settings: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def _differs(name: str, runs: Sequence[Settings]) -> bool:
    def origin(run: Settings) -> tuple[str | None, bool]:
        return run.get("code"), "model_path" in run

    recording = {origin(run) for run in runs if name in run}
    return len({run.get(name) for run in runs if name in ORIGIN or origin(run) in recording}) > 1


def _scope(name: str, run: Settings, by_model: tuple[str, ...]) -> tuple[str, ...]:
    """The kinds and classes of the groups that hold a setting."""
    groups = [*_groups(name), *(["model"] if name.startswith(by_model) and not name.endswith(HEADS) else [])]
    return tuple(run[key] for group in groups for head in HEADS if (key := group + head) in run and key != name)


def _groups(name: str) -> list[str]:
    """`a` and `a.b`, for `a.b.c`."""
    return [name[: dot.start()] for dot in re.finditer(r"\.", name)]
