"""`emotion cluster [overrides]`"""

from collections.abc import Sequence
from itertools import islice

from omegaconf import DictConfig

from emotion.cli.configured import launch, run_job


def run(words: Sequence[str]) -> None:
    launch("cluster", words, _task)


def _task(config: DictConfig) -> None:
    from emotion.cli.summary import print_closing, say
    from emotion.evaluation.wording import clusters_sentence, counted, data_name

    finished = run_job("cluster", config)
    metrics = finished.metrics
    say(f"{counted(metrics['clusters'], 'cluster')} in {data_name(metrics)}", "bold")
    say(clusters_sentence(metrics))
    for group in metrics["groups"]:
        typical = "".join(f", such as {file['path'].removeprefix(metrics['folder'])}" for file in group["typical"][:1])
        labels = ", ".join(f"{label} {count}" for label, count in islice(group["by_label"].items(), 3))
        say(f"{group['cluster']:>3}  {counted(group['size'], 'utterance')}{typical}{f': {labels}' if labels else ''}")
    print_closing(metrics, finished.folder)
