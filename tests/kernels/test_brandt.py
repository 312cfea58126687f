import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from emotion.kernels import brandt
from emotion.pipeline.voiced import VoicedParts

RATES = pytest.mark.parametrize("sample_rate", [8000, 16000])
TRIALS = 200


def resonances(random, sample_rate, seconds, frequencies=(500, 1500)):
    """Stationary noise through two resonances of 100 Hz bandwidth."""
    poles = np.exp((-np.pi * 100 + 2j * np.pi * np.array(frequencies)) / sample_rate)
    samples = round(seconds * sample_rate)
    return lfilter([1], np.poly([*poles, *poles.conj()]).real, random.standard_normal(samples + 1000))[1000:]


def changes(signal, sample_rate):
    return VoicedParts(sample_rate).boundaries(signal - signal.mean())[1:-1]


def least_squares_cost(signal, start, stop, order, floor=0.0):
    """The floor is ridge regression that charges for the target too."""
    count = stop - start
    lagged = np.stack([signal[start - lag : stop - lag] for lag in range(order + 1)], axis=1)
    lagged = np.concatenate([lagged, np.sqrt(floor * count) * np.eye(order + 1)])
    return count * np.log(np.linalg.lstsq(lagged[:, 1:], lagged[:, 0])[1][0] / count)


def plain_search(signal, order, step, window, threshold):
    def cost(start, stop):
        return least_squares_cost(signal, start, stop, order, 1e-5 * np.mean(signal**2))

    edges, start = [0], order + step
    stop = start + 2 * window
    while stop <= len(signal):
        if cost(start, stop) - cost(start, stop - window) - cost(stop - window, stop) <= threshold:
            stop += step
            continue
        end = min(stop + window, len(signal))
        places = range(max(start + window, stop - 2 * window), min(stop, end - window) + 1, step)
        edges.append(min((cost(start, place) + cost(place, end), place) for place in places)[1])
        start = edges[-1] + order + step
        stop = start + 2 * window
    return [*edges, len(signal)]


@given(st.integers(1, 20), st.integers(20, 500), st.integers(60, 1500), st.sampled_from([0.0, 0.5]))
def test_cost_is_that_of_a_least_squares_fit(order, start, count, floor):
    signal = resonances(np.random.default_rng(order), 8000, 0.25)
    segment = brandt.Segment(signal, start, 1, np.zeros((count + 1, order + 1)), floor)
    brandt.accumulate(segment, 0, count)
    firsts, lasts = np.arange(brandt.LANES), count - np.arange(brandt.LANES) // 2
    expected = [least_squares_cost(signal, *ends, order, floor) for ends in start + np.stack([firsts, lasts], axis=1)]
    # A cost is count·log(variance). Near zero, a relative tolerance would ask more than float64 gives the variance.
    assert brandt.costs(segment, firsts, lasts) == pytest.approx(expected, rel=1e-9, abs=count * 1e-10)


@given(st.integers(0, 900), st.integers(1, 6), st.integers(3, 9), st.sampled_from([10.0, 40.0]))
def test_search_agrees_with_a_plain_loop(samples, order, step, threshold):
    random = np.random.default_rng(samples)
    signal = (random.standard_normal((6, 150)) * random.choice([1, 3, 9], (6, 1))).ravel()[:samples]
    assert brandt.boundaries(signal, order, step, 7, threshold) == plain_search(
        signal, order, step, 7 * step, threshold
    )


@RATES
def test_stationary_signals_are_not_cut(sample_rate):
    random = np.random.default_rng(0)
    assert sum(len(changes(resonances(random, sample_rate, 1), sample_rate)) for _ in range(TRIALS)) <= 2


@RATES
@pytest.mark.parametrize(("frequencies", "gain"), [((900, 2200), 1), ((500, 1500), 4)], ids=["spectrum", "amplitude"])
def test_a_change_is_found_within_two_milliseconds(sample_rate, frequencies, gain):
    random = np.random.default_rng(1)
    found = extras = 0
    for _ in range(TRIALS):
        before = resonances(random, sample_rate, random.uniform(0.1, 0.3))
        after = gain * resonances(random, sample_rate, 0.4 - len(before) / sample_rate, frequencies)
        places = changes(np.concatenate([before, after]), sample_rate)
        found += any(abs(place - len(before)) <= 0.002 * sample_rate for place in places)
        extras += len(places) > 1
    assert found >= 0.95 * TRIALS
    assert extras <= 0.05 * TRIALS


@RATES
def test_silence_noise_and_a_tone_are_one_segment_each(sample_rate):
    tone = np.sin(2 * np.pi * 200 * np.arange(sample_rate) / sample_rate)
    for signal in np.zeros(sample_rate), np.random.default_rng(2).standard_normal(sample_rate), tone:
        assert changes(signal, sample_rate) == []
