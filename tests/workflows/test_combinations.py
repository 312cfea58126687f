"""Every config composes, and every front end trains with every model."""

import numpy as np
import pytest
import soundfile

import emotion
from emotion.data.protocols import PROTOCOLS
from emotion.data.sources import SELECTION, SOURCES
from emotion.experiment import CONFIGS, compose, typed
from emotion.frontends import FRONT_ENDS
from emotion.models import MODELS
from emotion.workflows.settings import SETTINGS, TrainSettings
from tests.frontends.encoders import save_encoder
from tests.training.runs import listing, predictions, probabilities, table

QUICK = {
    "whisper": ["frontend.name=openai/whisper-tiny"],
    "lstm": ["trainer.max_epochs=1"],
    "mlp": ["model.epochs=3", "model.frames=400"],
    "adaboost": ["model.epochs=3", "model.frames=400", "model.rounds=2"],
    "svm": ["model.frames=200"],
    "nearest_neighbor": ["model.frames=200"],
}


def options(group):
    return sorted(path.stem for path in (CONFIGS / group).glob("*.yaml"))


@pytest.mark.parametrize(
    "choice",
    [
        f"{group}={option}"
        for group in ("data", "frontend", "model", "protocol", "experiment")
        for option in options(group)
    ],
)
def test_every_option_composes_into_settings_that_its_factory_takes(choice):
    settings = typed(compose("train", [choice]), TrainSettings)

    def without(group, *names):
        return {name: value for name, value in group.items() if name not in names}

    assert SOURCES.complete(without(settings.data, *SELECTION), "cache_dir")
    assert PROTOCOLS.complete(without(settings.protocol, "validation_share"), "columns")
    # Writing out the defaults adds nothing, so the files show every setting.
    assert MODELS.complete(settings.model, "task") == settings.model
    frontend = settings.frontend | ({"columns": 3} if settings.frontend["kind"] == "precomputed" else {})
    assert FRONT_ENDS.complete(frontend) == frontend


@pytest.mark.parametrize("corpus", options("data"))
@pytest.mark.parametrize(("verb", "needs"), [("evaluate", ["model_path=model"]), ("cluster", [])])
def test_every_corpus_composes_for_the_other_verbs(verb, needs, corpus):
    assert typed(compose(verb, [f"data={corpus}", *needs]), SETTINGS[verb]).data["kind"]


@pytest.mark.parametrize(("registry", "group", "context"), [(MODELS, "model", ["task"]), (FRONT_ENDS, "frontend", [])])
def test_python_and_yaml_have_the_same_defaults(registry, group, context):
    for option in set(options(group)) - {"precomputed"}:
        configured = getattr(typed(compose("train", [f"{group}={option}"]), TrainSettings), group)
        required = {name: configured[name] for name in ("kind", "sample_rate") if name in configured}
        defaults = registry.complete(required, *context)
        assert {
            name: list(value) if isinstance(value, tuple) else value for name, value in defaults.items()
        } == configured


@pytest.mark.parametrize(
    ("registry", "group", "context"),
    [
        (SOURCES, "data", ["cache_dir", "sequences", "for_ratings", "usual_ratings"]),
        (PROTOCOLS, "protocol", ["columns"]),
    ],
)
def test_a_config_lists_every_setting_of_its_kind(registry, group, context):
    for option in options(group):
        configured = compose("train", [f"{group}={option}"])[group]
        assert configured.kind == option
        assert set(registry.complete({"kind": option, **({"path": "."} if group == "data" else {})}, *context)) <= {
            *configured
        }


@pytest.fixture(scope="module")
def tiny(voices, tmp_path_factory):
    """For audio and for sequences: overrides that select one split of 12 utterances, and a file among them."""
    folder = tmp_path_factory.mktemp("tiny")
    clips, sequences = [], []
    for number, (path, label, speaker) in enumerate(listing(voices)):
        if label in ("anger", "sadness") and path.stem != "03":
            split = {"s01": "train", "s02": "validation", "s03": "test"}[speaker]
            np.save(folder / f"{number}.npy", np.abs(np.fft.rfft(soundfile.read(path)[0][:6400].reshape(-1, 16))))
            clips.append([path, label, speaker, split])
            sequences.append([folder / f"{number}.npy", label, speaker, split])
    return {
        name: (
            [*table(folder / f"{name}.csv", rows, ("path", "label", "speaker", "split")), "protocol=given"],
            rows[0][0],
        )
        for name, rows in {"clips": clips, "sequences": sequences}.items()
    }


def check(run, path):
    np.testing.assert_allclose(probabilities(predictions(run)).sum(1), [1] * 4)
    answer = emotion.load(run.model_path).predict(path)
    assert list(answer.probabilities) == ["anger", "sadness"]
    assert sum(answer.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("model", options("model"))
@pytest.mark.parametrize("frontend", [option for option in options("frontend") if option != "huggingface"])
def test_every_front_end_trains_with_every_model(frontend, model, train, tiny):
    data, path = tiny["sequences" if frontend == "precomputed" else "clips"]
    check(train(*data, f"frontend={frontend}", f"model={model}", *QUICK.get(frontend, []), *QUICK.get(model, [])), path)


@pytest.mark.parametrize("model", ["meslin", "lstm"])
def test_a_hugging_face_encoder_trains(model, train, tiny, tmp_path):
    """To the other models it looks as Whisper does."""
    data, path = tiny["clips"]
    encoder = "frontend=huggingface", f"frontend.name={save_encoder('wav2vec2', tmp_path)}"
    check(train(*data, *encoder, f"model={model}", *QUICK.get(model, [])), path)


@pytest.mark.parametrize("experiment", options("experiment"))
def test_every_experiment_trains(experiment, train, tiny):
    data, path = tiny["clips"]
    small = [*QUICK["whisper"], "frontend.layers=[1,2]", "frontend.revision=null", "data.keep=null"]
    own = small if experiment in ("finetune", "general") else []
    check(train(*data, f"experiment={experiment}", "trainer.max_epochs=1", *own), path)
