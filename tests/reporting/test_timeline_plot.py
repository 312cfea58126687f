from emotion.inference.answers import Span
from emotion.reporting.timeline_plot import MOST_ROWS, timeline_figure


def test_the_picture_holds_each_probability_at_its_time():
    spans = [Span("b", {"a": 0.25, "b": 0.75}, 0, 3), Span(None, {}, 3, 5), Span("a", {"a": 1.0, "b": 0.0}, 5, 6)]
    axes = timeline_figure(spans, ["a", "b"], "call").axes[0]
    mesh, bars = axes.collections
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "b"]
    assert mesh.get_array().tolist() == [[0.25, None, 1.0], [0.75, None, 0.0]]
    assert mesh.get_coordinates()[0, :, 0].tolist() == [0, 3, 5, 6]
    assert [bar.tolist() for bar in bars.get_segments()] == [[[0, 1], [3, 1]], [[5, 0], [6, 0]]]


def test_of_many_labels_the_likeliest_are_drawn():
    probabilities = {str(number): number / 4950 for number in range(100)}
    axes = timeline_figure([Span("99", probabilities, 0, 1)], list(probabilities), "call").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == list(probabilities)[-MOST_ROWS:]


def test_a_recording_without_speech_is_drawn():
    figure = timeline_figure([Span(None, {}, 0, 2)], ["a", "b"], "call")
    figure.draw_without_rendering()
    assert figure.axes[0].get_xlim() == (0, 2)
