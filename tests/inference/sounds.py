"""Sounds that are not speech, and speech made hard to hear, at 16 kHz."""

import io
import itertools

import numpy as np
import soundfile
from scipy.linalg import solve_toeplitz
from scipy.signal import butter, lfilter, sosfilt

RATE = 16000


def noise(size, rng, slope=0):
    """Power falls as 1/f^slope: white, pink and brown are 0, 1 and 2."""
    spectrum = np.fft.rfft(rng.standard_normal(size))
    samples = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (slope / 2), size)
    return samples / samples.std()


def harmonics(size, rng, pitch, count):
    phase = 2 * np.pi * pitch * np.arange(size) / RATE
    return sum(np.sin(number * phase + rng.uniform(0, 6)) / number for number in range(1, count + 1))


STEADY = {
    "white noise": noise,
    "pink noise": lambda size, rng: noise(size, rng, 1),
    "brown noise": lambda size, rng: noise(size, rng, 2),
    "rumble": lambda size, rng: 5 * sosfilt(butter(4, 300, fs=RATE, output="sos"), noise(size, rng)),
    "tone": lambda size, rng: harmonics(size, rng, np.exp(rng.uniform(np.log(40), np.log(7000))), 1),
    "two tones": lambda size, rng: sum(
        harmonics(size, rng, pitch, 1) for pitch in rng.uniform([200, 800], [700, 3000])
    ),
    "buzz": lambda size, rng: harmonics(size, rng, rng.uniform(90, 300), 20),
    "hum": lambda size, rng: harmonics(size, rng, rng.choice([50, 60]), rng.integers(2, 40)),
}


def _between(ramp, rng):
    return (ramp > rng.uniform(0.1, 0.4)) & (ramp < rng.uniform(0.6, 0.9))


ENVELOPES = {
    "throughout": lambda ramp, rng: 1.0,
    "starting": lambda ramp, rng: ramp > rng.uniform(0.1, 0.9),
    "stopping": lambda ramp, rng: ramp < rng.uniform(0.1, 0.9),
    "in a burst": _between,
    "fading in": lambda ramp, rng: ramp,
    "dying away": lambda ramp, rng: 10 ** (-4 * ramp),
    "in five bursts": lambda ramp, rng: np.sin(10 * np.pi * ramp) > 0,
}


def in_16_bits(samples):
    return np.round(samples * 32768) / 32768


def dither(size, rng):
    return np.round(rng.random(size) - rng.random(size)) / 32768


BACKGROUNDS = {
    "silence": lambda size, rng: 0.0,
    "dither and an offset": lambda size, rng: dither(size, rng) + 0.1,
    "hiss": lambda size, rng: 0.01 * noise(size, rng),
    "hum": lambda size, rng: 0.01 * STEADY["hum"](size, rng) + 1e-4 * noise(size, rng, 1),
}


def steady_sounds(seconds, seed):
    """Each steady sound under each envelope on each background, by name."""
    rng, size = np.random.default_rng(seed), round(seconds * RATE)
    ramp = np.linspace(0, 1, size)
    for kind, envelope, background in itertools.product(STEADY, ENVELOPES, BACKGROUNDS):
        samples = 0.1 * STEADY[kind](size, rng) * ENVELOPES[envelope](ramp, rng) + BACKGROUNDS[background](size, rng)
        samples = in_16_bits(samples) if rng.random() < 0.5 else samples
        yield f"{kind} {envelope} on {background}", samples.astype(np.float32)


def handovers(seconds, seed):
    """Each steady sound giving way to each other one, by name."""
    rng, size = np.random.default_rng(seed), round(seconds * RATE)
    for first, second in itertools.permutations(STEADY, 2):
        before = np.arange(size) < rng.uniform(0.25, 0.75) * size
        samples = 0.1 * np.where(before, STEADY[first](size, rng), STEADY[second](size, rng))
        yield f"{first}, then {second}", samples.astype(np.float32)


def whispered(samples, rng, order=18, size=400):
    """Noise through each frame's linear predictor: the same formants and loudness, with no pitch."""
    emphasised, taper = lfilter([1, -0.97], 1, samples), np.hanning(size)
    result = np.zeros(len(samples))
    for start in range(0, len(samples) - size, size // 2):
        frame = emphasised[start : start + size] * taper
        correlation = np.correlate(np.r_[frame, np.zeros(order)], frame)
        correlation[0] = correlation[0] * 1.0001 + 1e-20
        predictor = solve_toeplitz(correlation[:-1], correlation[1:])
        gain = np.sqrt((correlation[0] - predictor @ correlation[1:]) / size)
        filtered = lfilter([gain], np.r_[1, -predictor], rng.standard_normal(2 * size))
        result[start : start + size] += filtered[size:] * np.sqrt(taper)
    return result.astype(np.float32)


def in_noise(samples, rng, decibels, slope=0):
    return (samples + samples.std() * 10 ** (-decibels / 20) * noise(len(samples), rng, slope)).astype(np.float32)


def loudest_part(samples, seconds):
    size = round(seconds * RATE)
    energy = np.cumsum(np.square(samples, dtype=float))
    start = np.argmax(energy[size:] - energy[:-size])
    return samples[start : start + size]


def wav_bytes(samples, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "FLOAT", format="WAV")
    return file.getvalue()
