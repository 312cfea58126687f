import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import scale

from emotion.evaluation.wording import caveats
from emotion.reporting.charts import Axis, confusion_image, learning_curves
from emotion.reporting.report import write_report
from emotion.reporting.scatter import principal_plane
from tests.evaluation.made_up import AWKWARD, answered, made_up, metrics_of, rated, record_of, with_fields


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.words = source, set(), set(), []
        self.feed(source)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.words += data.split()


@pytest.fixture
def report(tmp_path):
    def written(predictions, curves=None, record=None, **changes):
        write_report(
            tmp_path / "report.html",
            metrics=metrics_of(predictions, **changes),
            predictions=predictions,
            record=record or record_of(),
            curves=curves or {},
            vectors=predictions.answers.__getitem__,
        )
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return written


def test_the_report_shows_the_run_and_needs_nothing_else(report):
    predictions = made_up()
    page, metrics = report(predictions, {"loss": {0: [3.0, 2.0, 1.0]}}), metrics_of(predictions)
    low, high = metrics["uar_interval"]
    precision, recall, f1, tested = (
        column[3] for column in precision_recall_fscore_support(predictions.truth, predictions.predicted)
    )
    speaker = metrics["speakers"][3]
    for expected in [
        f"{metrics['uar']:.1%} UAR 95% interval {low:.1%} to {high:.1%}, resampling speakers",
        "meslin on acoustic; 10 folds, one speaker left out",
        "anger " + " ".join(str(count) for count in metrics["confusion"][0] if count),
        f"fear {recall:.1%} {precision:.1%} {f1:.1%} {tested}",
        f"03 {speaker['uar']:.1%} {speaker['accuracy']:.1%} 20",
        *["Reliability", "Learning curves", "Map of the utterances"],
        *["emotion train data=emodb", "model.units 64", "torch 2.11.0"],
    ]:
        assert expected in page.text
    assert "src" not in page.attributes
    assert set(re.findall(r'href="(\w+)', page.source)) == {"file"}
    assert not re.search(r"url\(|@import|<script", page.source)


def test_mistakes_come_most_confident_first_and_once_each(report):
    once = answered([0, 0, 0, 1], [0, 0, 0, 0])
    probabilities = np.array([[0.4, 0.6, 0], [1, 0, 0], [0.1, 0, 0.9], [0.7, 0.3, 0]] * 2)
    twice = replace(
        once, utterances=once.utterances * 2, answers=probabilities, folds=np.arange(8) // 4, digests="abcd" * 2
    )
    mistakes = report(twice).text.partition("Most confident mistakes")[2]
    assert re.findall(r"\d\.wav \d \d \S+", mistakes) == ["2.wav 0 2 90.0%", "3.wav 1 0 70.0%", "0.wav 0 1 60.0%"]


def test_files_are_named_below_their_common_folder_and_linked(report):
    predictions = answered([0, 1], [1, 0])
    first, second = predictions.utterances
    utterances = [
        replace(first, path=Path("/study/ann/take 1.wav")),
        replace(second, path=Path('/study/anna/"><b>#1.wav'), start=2.5),
    ]
    page = report(replace(predictions, utterances=utterances))
    assert '<a href="file:///study/ann/take%201.wav">ann/take 1.wav</a>' in page.source
    assert 'href="file:///study/anna/%22%3E%3Cb%3E%231.wav#t=2.5"' in page.source
    assert 'anna/"><b>#1.wav at 2.5 s' in page.text
    assert "b" not in page.tags


@pytest.mark.parametrize(
    ("speakers", "is_test", "words"),
    [(10, False, "Not a test"), (0, True, "name no speakers"), (10, True, "are shared")],
)
def test_a_leak_is_stated_once(speakers, is_test, words):
    (caveat,) = caveats(metrics_of(made_up(speakers=speakers), shares_speakers=True, is_test=is_test))
    assert words in caveat


def test_users_text_stays_text(report):
    markup = '"><script onload="x">'
    page = report(
        made_up(labels=[*AWKWARD, markup], speakers=[markup, "caf\udce9"]),
        curves={markup: {0: [2.0, 1.0]}},
        record={"settings": {markup: markup, "model_path": markup}, "command": markup, "versions": {markup: markup}},
        data=markup,
        protocol=markup,
        notes=[markup],
        skipped=[{"path": markup, "row": None, "cause": markup}],
    )
    assert "script" not in page.tags
    assert "onload" not in page.attributes
    assert "\x1b" not in page.source
    for text in [*AWKWARD[:5], r"\x1b[2Jx", r"caf\udce9", markup]:
        assert text in page.text


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"synthetic": True}, "synthetic"), ({"shares_speakers": True}, "are shared"), ({"is_test": False}, "not a test")],
)
def test_a_caveat_shows_only_where_it_holds(report, changes, words):
    assert words in report(made_up(), **changes).text
    assert words not in report(made_up()).text


def test_sections_with_nothing_to_show_are_left_out(report):
    page = report(made_up(speakers=0), curves={"loss": {0: [1.0], 1: [float("nan"), 2.0]}})
    assert not re.search("Learning curves|By speaker|By fold|Skipped", page.text)
    assert "fewer than two named speakers" in page.text


@pytest.mark.filterwarnings("error")
def test_a_single_right_prediction_makes_a_report(report):
    page = report(answered([1], [1]))
    assert "Every prediction was right" in page.text
    assert not re.search(r"\bnan\b", page.source)


def test_the_size_does_not_follow_the_corpus(report):
    predictions = made_up(rows=20_000, labels=[f"class {index}" for index in range(80)], speakers=200)
    curves = {"loss": dict.fromkeys(range(30), np.linspace(2, 1, 2000).tolist())}
    page = report(predictions, curves, skipped=[{"path": "a.wav", "row": 2, "cause": "empty"}] * 20_000)
    assert len(page.source) < 500_000
    for admission in ["50 most tested of 80", "1,500 of 20,000", "10 of 200 speakers", "20 of 30 folds", "first 50"]:
        assert admission in page.text


def test_the_report_of_ratings_shows_the_run(report):
    predictions = rated()
    predictions.answers[17, 1] = predictions.truth[17, 1] + 9
    page = report(predictions, {"validation_ccc": {0: [-0.1, 0.5]}}, device="NVIDIA H100")
    metrics = metrics_of(predictions)
    (low, high), speaker = metrics["ccc_interval"]["valence"], metrics["speakers"][3]
    for expected in [
        f"{metrics['mean_ccc']:.3f} Mean CCC 95% interval {metrics['mean_ccc_interval'][0]:.3f} to",
        f"valence {metrics['ccc']['valence']:.3f} {low:.3f} to {high:.3f} {metrics['pearson']['valence']:.3f}",
        f"03 {speaker['mean_ccc']:.3f} {speaker['ccc']['arousal']:.3f}",
        f"Speaker 17.wav valence {predictions.truth[17, 1]:#.3g} {predictions.answers[17, 1]:#.3g} 07",
        *["Predicted against true", "Map of the utterances, by valence", "Validation CCC", "on NVIDIA H100"],
    ]:
        assert expected in page.text
    assert "UAR" not in page.text


def test_a_dot_lies_at_its_true_rating_across_and_its_answer_up(report):
    predictions = with_fields(rated(2, ["x"]), ratings=[(0,), (8,)])
    page = report(replace(predictions, answers=np.array([[2.0], [4.0]])))
    assert re.findall(r'<circle cx="(\S+)" cy="(\S+)"', page.source) == [("0.0", "187.5"), ("400.0", "125.0")]


def test_the_size_of_a_report_of_ratings_is_bounded_too(report):
    page = report(rated(6000, [f"r{number}" for number in range(8)], speakers=200, noise=30))
    assert len(page.source) < 700_000
    assert "first 6 of 8 ratings" in page.text
    assert sum(map(int, re.findall(r"<title>(\d+) speakers?<", page.source))) == 200


@pytest.mark.filterwarnings("error")
def test_a_single_exact_rating_makes_a_report(report):
    page = report(rated(1, noise=0))
    assert "Every prediction was exact" in page.text
    assert not re.search(r"\bnan\b", page.source)


def test_names_of_ratings_corpora_and_columns_stay_text(report):
    markup = '"><script onload="x">'
    columns = {"corpus": [markup, "b"], "extras": [{markup: markup}], "each_rating": [((1, 2), (2, 2))]}
    page = report(with_fields(rated(names=[markup, "\x1b[2J"]), **columns), by=[markup])
    assert {"script", "onload"}.isdisjoint(page.tags | page.attributes)
    assert "\x1b" not in page.source
    assert all(title in page.text for title in ("By corpus", f"By {markup}", "Beside the raters"))


def test_the_map_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    causes = generator.normal(size=(300, 30)) * 0.8 ** np.arange(30)
    vectors = 50 + causes @ generator.normal(size=(30, 400)) + generator.normal(size=(300, 400))
    reference = PCA(2, svd_solver="full")
    expected = reference.fit_transform(scale(vectors))
    places, explained = principal_plane(np.pad(vectors, [(0, 0), (0, 50)], constant_values=0.1).astype(np.float32))
    assert explained == pytest.approx(reference.explained_variance_ratio_.sum(), rel=1e-3)
    assert all(abs(np.corrcoef(places[:, axis], expected[:, axis])[0, 1]) > 0.999 for axis in (0, 1))


@pytest.mark.parametrize("shape", [(1, 5), (2, 5), (5, 1), (30, 2)])
def test_tiny_inputs_have_a_map(shape):
    places, _ = principal_plane(np.random.default_rng(0).random(shape, dtype=np.float32))
    assert places.shape == (shape[0], 2)
    assert np.isfinite(places).all()


@given(st.floats(-1e30, 1e30), st.floats(0, 1e30))
def test_an_axis_covers_its_range_with_a_few_ticks(low, span):
    axis = Axis.around(low, low + span)
    assert 2 <= len(axis.ticks) <= 8
    assert -1e-6 <= axis.place(low) <= axis.place(low + span) <= 1 + 1e-6


def test_a_curve_keeps_its_epochs_across_a_gap():
    (chart,) = learning_curves({"loss": {4: [3.0, float("inf"), 1.0]}})
    assert chart.lines == {4: [(1, 3.0), (3, 1.0)]}


def test_a_curve_of_scores_is_in_per_cent_from_the_first_epoch():
    (chart,) = learning_curves({"validation_uar": {0: [0.25, 0.5]}})
    assert (chart.name, chart.lines, chart.epochs.ticks) == ("Validation UAR (%)", {0: [(1, 25), (2, 50)]}, [1, 2])


def test_the_confusion_image_has_true_classes_down():
    image = confusion_image({"confusion": [[0, 5], [0, 0]]})
    assert (image.dtype, image.shape) == (np.uint8, (360, 360, 3))
    assert (image[::180, ::180] == 255).all(axis=2).tolist() == [[True, False], [True, True]]
