import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

import emotion
from emotion.audio import AudioError, audio_files, convert, decode
from emotion.data.sources.demo import EMOTIONS
from emotion.data.voice import Voice, speak
from emotion.errors import InputError
from emotion.inference.answers import Prediction
from emotion.inference.lengths import Lengths
from emotion.inference.model_file import load_model, save_model
from emotion.inference.recognizer import Recognizer
from emotion.pipeline.pipeline import Pipeline
from tests.inference.sounds import RATE, STEADY, loudest_part, wav_bytes

SPEECH = speak(Voice(), 2.0)
TONE = np.sin(0.2 * np.arange(RATE), dtype=np.float32)


@pytest.fixture(scope="module")
def recognizer(trained):
    return emotion.load(trained.model_path)


@pytest.fixture
def use_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def assert_same(found, expected):
    assert found == replace(expected, probabilities=pytest.approx(expected.probabilities, abs=1e-4))


def direct(recognizer, samples):
    with torch.no_grad():
        logits, familiar, *_ = recognizer.pipeline.infer(torch.from_numpy(samples)[None], torch.tensor([len(samples)]))
    probabilities = dict(zip(recognizer.labels, logits[0].softmax(0).tolist(), strict=True))
    return Prediction(
        recognizer.labels[logits.argmax()], probabilities, familiar={0: False, 1: True}.get(familiar.item())
    )


@pytest.mark.parametrize("seconds", [0.2, 1, 2])
def test_an_utterance_is_judged_whole(trained, recognizer, device, seconds):
    samples = np.resize(SPEECH, round(seconds * RATE))
    assert_same(emotion.load(trained.model_path, device).predict(samples, RATE), direct(recognizer, samples))


def test_every_form_of_the_same_audio_gives_one_answer(recognizer, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(SPEECH))
    expected = recognizer.predict(path)
    for audio in (str(path), io.BytesIO(path.read_bytes())):
        assert recognizer.predict(audio) == expected
    for audio in (SPEECH, SPEECH.tolist(), torch.tensor(SPEECH, requires_grad=True), np.stack([SPEECH] * 2, 1)):
        assert recognizer.predict(audio, RATE) == expected


def test_an_answer_does_not_depend_on_earlier_ones(recognizer):
    first, other = recognizer.predict(SPEECH, RATE), recognizer.predict(speak(Voice(pitch=220), 3.0), RATE)
    assert recognizer.predict(SPEECH, RATE) == first != other


def test_many_recordings_are_answered_in_order_as_if_alone(recognizer, voices, tmp_path):
    long = np.resize(SPEECH, 35 * RATE)
    odd = {"long": long, "silent": np.zeros(RATE), "late fault": np.r_[long, np.nan]}
    for name, samples in odd.items():
        (tmp_path / name).write_bytes(wav_bytes(samples))
    clips = audio_files(voices)
    paths = [
        *clips[:3],
        tmp_path / "long",
        tmp_path / "silent",
        tmp_path / "late fault",
        tmp_path / "gone",
        *clips[-3:],
    ]
    answers = dict(zip(paths, recognizer.predict_many(paths), strict=True))
    assert "NaN" in str(answers.pop(tmp_path / "late fault"))
    assert isinstance(answers.pop(tmp_path / "gone"), AudioError)
    for path, answer in answers.items():
        assert_same(answer, recognizer.predict(path))


def test_a_model_takes_on_the_lengths_of_its_training_clips(recognizer):
    assert recognizer.lengths == Lengths(whole=2, piece=1.5)


def test_a_long_recording_is_judged_by_its_speech(recognizer):
    noise = 0.01 * STEADY["pink noise"](14 * RATE, np.random.default_rng(0))
    sentence = speak(EMOTIONS["sadness"], 1.0)
    samples = np.concatenate([noise, sentence, np.zeros(8 * RATE), np.tile(TONE, 5) / 10], dtype=np.float32)
    spans = recognizer.timeline(samples, RATE)
    (spoken,) = (span for span in spans if span.label)
    assert (spoken.start, spoken.end) == pytest.approx((14, 15), abs=0.2)
    assert (spans[0].start, spans[-1].end) == (0, 28)
    assert recognizer.predict(samples, RATE).probabilities == pytest.approx(spoken.probabilities, abs=1e-4)
    assert spoken.label == recognizer.predict(sentence, RATE).label == "sadness"


@pytest.mark.parametrize("label", ["anger", "sadness"])
def test_more_of_one_emotion_keeps_the_label_and_nothing_jumps(recognizer, label):
    sentences = np.concatenate([np.pad(speak(EMOTIONS[label], 0.9, seed), (0, RATE // 2)) for seed in range(23)])
    answers = [recognizer.predict(sentences[: round(seconds * RATE)], RATE) for seconds in (10, 29.9, 30.1)]
    assert [answer.label for answer in answers] == [label] * 3
    assert answers[1].probabilities == pytest.approx(answers[2].probabilities, abs=0.02)


def test_a_timeline_follows_the_turns_of_a_conversation(recognizer):
    labels = ["anger", "sadness", "sadness", "anger"]
    turns = [np.pad(speak(EMOTIONS[label], 1.3, seed), (0, 11200)) for seed, label in enumerate(labels)]
    spans = [span for span in recognizer.timeline(np.concatenate(turns), RATE) if span.label]
    assert [span.label for span in spans] == labels
    assert [span.start for span in spans] == pytest.approx([0, 2, 4, 6], abs=0.15)


def test_a_long_window_is_answered_in_pieces(recognizer):
    samples = speak(EMOTIONS["anger"], 12.0)
    lenient = Recognizer(recognizer.pipeline, speech_test=False, lengths=recognizer.lengths)
    (span,) = lenient.timeline(samples, RATE, window=20)
    assert span.probabilities == pytest.approx(lenient.predict(samples, RATE).probabilities, abs=1e-4)
    assert span.probabilities != pytest.approx(direct(recognizer, samples).probabilities, abs=1e-2)


def test_unfamiliar_audio_and_too_little_get_no_confident_label(trained, voices):
    recognizer = emotion.load(trained.model_path, speech_test=False)
    clip = decode(voices / "s01" / "anger" / "01.wav", RATE)
    known = recognizer.predict(clip, RATE)
    assert (known.familiar, known.probabilities["anger"] > 0.8) == (True, True)
    for samples in (TONE, STEADY["white noise"](RATE, np.random.default_rng(0)), loudest_part(clip, 0.08)):
        answer = recognizer.predict(samples, RATE)
        assert (answer.familiar, max(answer.probabilities.values()) < 0.5) == (False, True)


@pytest.mark.parametrize(("rate", "chunk"), [(RATE, 161), (RATE, 10**6), (44100, 1000)])
def test_a_stream_gives_the_spans_of_the_file(recognizer, rate, chunk):
    samples = np.concatenate([*convert([speak(Voice(), 7.3)], RATE, rate)])
    chunks = np.split(samples, range(chunk, len(samples), chunk))
    expected = recognizer.timeline(io.BytesIO(wav_bytes(samples, rate)))
    assert sum(span.label is not None for span in expected) >= 2
    for found, span in zip(recognizer.stream(chunks, None if rate == RATE else rate), expected, strict=True):
        assert_same(found, span)


def test_batches_on_several_threads_give_the_answers_of_one(recognizer, use_threads):
    clips = [speak(Voice(pitch=100 + 9 * seconds), seconds) for seconds in (9, 1, 14, 5, 16, 2, 12)]

    def answers(threads):
        use_threads(threads)
        return [*recognizer.predict_many(clips, RATE), *recognizer.timeline(np.concatenate(clips), RATE)]

    for found, expected in zip(answers(3), answers(1), strict=True):
        assert_same(found, expected)
    use_threads(3)
    with pytest.raises(AudioError, match="NaN"):
        recognizer.predict(io.BytesIO(wav_bytes(np.r_[np.zeros(150 * RATE), np.nan])))
    assert torch.get_num_threads() == 3


def test_memory_does_not_grow_with_the_recording(recognizer, use_threads):
    use_threads(1)  # Each further thread holds a batch of its own.

    def peak(minutes):
        file = io.BytesIO(wav_bytes(np.zeros(minutes * 60 * RATE, np.float32)))
        tracemalloc.start()
        assert recognizer.predict(file).label is None
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(12) < 1.2 * peak(3)


def test_other_sounds_are_labelled_on_request_or_by_a_model_of_them(trained, recognizer, tmp_path):
    save_model(tmp_path / "model", replace(load_model(trained.model_path), speech=False))
    assert recognizer.predict(TONE, RATE) == Prediction(None, {})
    assert emotion.load(tmp_path / "model", speech_test=True).predict(TONE, RATE).label is None
    for lenient in (emotion.load(tmp_path / "model"), emotion.load(trained.model_path, speech_test=False)):
        assert lenient.predict(TONE, RATE).label in recognizer.labels
        assert lenient.predict(np.full(RATE, 0.2), RATE).label is None


def test_the_shortest_usable_length_is_named_and_is_usable(recognizer, tmp_path):
    shortest, path = recognizer.pipeline.frontend.shortest, tmp_path / "brief.wav"
    for size in (0, 1, shortest - 1):
        path.write_bytes(wav_bytes(TONE[:size]))
        for judge in (recognizer.predict, recognizer.timeline):
            with pytest.raises(AudioError, match=rf"brief\.wav.*shortest usable length is {shortest}"):
                judge(path)
    assert sum(recognizer.predict(TONE[:shortest], RATE).probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.predict(SPEECH), "need their rate"),
        (lambda it: it.predict("a.wav", RATE), "its own rate"),
        (lambda it: it.predict(SPEECH, 0), "sample rate"),
        (lambda it: it.predict(None, RATE), "not NoneType"),
        (lambda it: it.predict([[0.1], [0.1, 0.2]], RATE), "differ in length"),
        (lambda it: it.predict(np.r_[SPEECH, np.inf], RATE), "infinite"),
        (lambda it: it.predict(1e30 * SPEECH, RATE), "full scale"),
        (lambda it: it.predict("a.npy"), "takes audio"),
        (lambda it: list(it.predict_many("a.wav")), "a list of recordings"),
        (lambda it: it.timeline(SPEECH, RATE, window=float("nan")), "window must last"),
        (lambda it: it.predict(bytearray(RATE), RATE), "not bytearray"),
        (lambda it: list(it.stream([memoryview(bytes(RATE))])), "not memoryview"),
        (lambda it: it.stream(bytearray(RATE)), "not bytearray"),
        (lambda it: it.stream(5), "chunks of samples"),
        (lambda it: list(it.stream([])), "too short"),
    ],
)
def test_misuse_gets_a_message(recognizer, call, message):
    with pytest.raises(InputError, match=message):
        call(recognizer)


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "cuda:256", "meta", None])
def test_a_device_that_is_not_there_gets_a_message(trained, name):
    with pytest.raises(InputError, match="device"):
        emotion.load(trained.model_path, device=name)


def test_sequences_come_from_files_or_arrays(tmp_path):
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": "precomputed", "columns": 3}, model={"kind": "lstm"})
    recognizer, sequence = Recognizer(pipeline), np.random.default_rng(0).random((40, 3), np.float32)
    np.save(tmp_path / "a.npy", sequence)
    for answer in recognizer.predict_many([tmp_path / "a.npy", sequence, sequence.tolist()]):
        assert_same(answer, direct(recognizer, sequence))
    with pytest.raises(InputError, match="2 columns, not 3"):
        recognizer.predict(sequence[:, :2])
    with pytest.raises(InputError, match="no timeline"):
        recognizer.timeline(sequence)


def test_what_is_not_audio_spoils_no_other_answer(recognizer):
    first, nothing, ragged, holed, last = recognizer.predict_many(
        [SPEECH, None, [[0.1], []], [0.1, None], SPEECH], RATE
    )
    assert [type(error) for error in (nothing, ragged, holed)] == [AudioError] * 3
    assert "not NoneType" in nothing.cause
    assert "differ in length" in ragged.cause
    for answer in (first, last):
        assert_same(answer, recognizer.predict(SPEECH, RATE))
    nothing, file = recognizer.predict_many([None, io.BytesIO(wav_bytes(SPEECH))])
    assert "not NoneType" in nothing.cause
    assert_same(file, first)


def test_an_answer_that_is_not_finite_spoils_no_other(tmp_path):
    pipeline = Pipeline(labels=["a", "b"], frontend={"kind": "precomputed", "columns": 3}, model={"kind": "lstm"})
    recognizer, sequence = Recognizer(pipeline), np.ones((20, 3), np.float32)
    np.save(huge := tmp_path / "huge.npy", 3e38 * sequence)
    error, answer = recognizer.predict_many([huge, sequence])
    assert str(error).startswith(f"{huge}: the model gives no finite answer")
    assert_same(answer, direct(recognizer, sequence))
    with pytest.raises(AudioError, match="no finite answer"):
        recognizer.predict(huge)


def test_a_full_gpu_gets_a_message(recognizer, train, monkeypatch):
    def overflow(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(Pipeline, "encode", overflow)
    for work in (lambda: recognizer.predict(SPEECH, RATE), lambda: train("cache_gigabytes=0")):
        with pytest.raises(InputError, match="GPU ran out of memory"):
            work()
