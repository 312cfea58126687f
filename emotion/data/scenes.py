"""Acoustic scenes for degraded copies: each is a room, a noise, and a microphone or telephone."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.fft import irfft, rfft, rfftfreq

from emotion.audio import AudioError, Samples, audio_files, decode_pieces
from emotion.data.usable import holds_sound
from emotion.errors import require
from emotion.folders import absolute_path

SCENES = 192
MICROPHONES, TELEPHONES = range(128), range(128, SCENES)
#: The shares of those that stand in a room.
ROOMS_OF_MICROPHONES, ROOMS_OF_TELEPHONES = 0.85, 0.15
#: Samples at 16 kHz. A response begins with a delay, which leaves room for its filters to ring beforehand.
RESPONSE, DELAY, NOISE = 8192, 128, 32768
#: Of a user's folder, the most files and the seconds in all that are read.
MOST_FILES, MOST_SECONDS = SCENES // 2, 600


@dataclass(frozen=True, eq=False)
class Recorded:
    """A user's own noise and impulse responses. Each kind takes the place of the synthetic one in half the scenes."""

    noises: tuple[Samples, ...] = ()
    rooms: tuple[Samples, ...] = ()

    @classmethod
    def read(cls, noise: str | None, rooms: str | None, sample_rate: int) -> "Recorded":
        if noise is None and rooms is None:
            return SYNTHETIC
        return cls(_read("augment.noise", noise, sample_rate), _read("augment.rooms", rooms, sample_rate))

    @property
    def digest(self) -> str:
        hashes = [[hashlib.sha256(sound.data).hexdigest() for sound in kind] for kind in (self.noises, self.rooms)]
        return hashlib.sha256(str(hashes).encode()).hexdigest()


SYNTHETIC = Recorded()


def scenes(sample_rate: int, recorded: Recorded) -> tuple[np.ndarray, np.ndarray]:
    """Each scene's impulse response and its loop of noise. They are the same in every run."""
    sizes = [2 ** round(math.log2(size * sample_rate / 16000)) for size in (RESPONSE, DELAY, NOISE)]
    maker = _Maker(sample_rate, *sizes)
    responses, noises = zip(*(maker.scene(number, recorded) for number in range(SCENES)), strict=True)
    return np.stack(responses, dtype=np.float32), np.stack(noises, dtype=np.float32)


class _Maker:
    def __init__(self, sample_rate: int, response: int, delay: int, noise: int) -> None:
        self.sample_rate, self.response, self.delay, self.noise = sample_rate, response, delay, noise
        #: The frequencies at which filters are designed. A spectrum takes the gain of the nearest.
        self.hertz = np.expm1(np.linspace(0, np.log1p(sample_rate / 2 / 300), 1024)) * 300
        self.nearest = {
            size: np.interp(rfftfreq(size, 1 / sample_rate), self.hertz, range(1024)).round().astype(int)
            for size in (response, noise)
        }

    def scene(self, number: int, recorded: Recorded) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng(number)
        own_room, own_noise = random.random(2) < 0.5
        response = np.eye(1, self.response, self.delay)[0]
        if random.random() < (ROOMS_OF_TELEPHONES if number in TELEPHONES else ROOMS_OF_MICROPHONES):
            response = self._measured(recorded.rooms, random) if own_room and recorded.rooms else self._room(random)
        noise = self._noise(random)
        if own_noise and recorded.noises:
            # The faint synthetic noise remains where the excerpt is silent.
            noise = 1e-3 * noise + self._excerpt(recorded.noises, random)
        channel = self._equaliser(random, 3) * (self._telephone(random) if number in TELEPHONES else 1)
        return self._filtered(response, channel), self._filtered(noise, channel)

    def _room(self, random: Generator) -> np.ndarray:
        """The direct sound, and noise that dies away by 60 dB in 0.15 to 1.5 s, or sooner at high frequencies."""
        decay = -math.log(1000) * np.arange(self.response) / self.sample_rate / (0.15 * 10 ** random.random())
        noise = random.standard_normal(self.response)
        low = self._filtered(noise, 1 / (1 + (self.hertz / 1500) ** 2))
        tail = low * np.exp(decay) + (noise - low) * np.exp(decay / random.uniform(0.4, 1))
        tail = self._filtered(np.pad(tail, (self.delay, 0))[: self.response], self._equaliser(random, 4))
        tail *= 10 ** (random.uniform(-7, 16) / 20) / np.linalg.norm(tail)
        tail[self.delay] += 1
        # A talker who is far away, or turned away, loses up to 6 dB an octave.
        return self._filtered(tail, (1 + (self.hertz / random.uniform(400, 2000)) ** 2) ** -random.uniform(0, 0.5))

    def _noise(self, random: Generator) -> np.ndarray:
        """Two noises from white to brown, whose levels wander apart. One in five also crackles."""
        total = np.zeros(self.noise, np.float32)
        for _ in range(2):
            colour = self._equaliser(random, 6) * (1 + self.hertz / 50) ** -random.uniform(0, 1.1)
            noise = self._filtered(random.random(self.noise, np.float32) - 0.5, colour)
            levels = random.normal(random.normal(0, 5), random.uniform(0, 5), random.integers(2, 16))
            course = np.interp(
                np.linspace(0, len(levels), self.noise // 32), range(len(levels) + 1), [*levels, levels[0]]
            )
            total += noise * (10 ** (course / 20) / noise.std()).astype(np.float32).repeat(32)
        total /= total.std()
        if random.random() < 0.2:
            fading = np.exp(-np.arange(self.delay) * 5 / self.delay)
            for start in random.integers(self.noise - self.delay, size=random.integers(4, 60)):
                total[start : start + self.delay] += random.normal(0, 6) * random.standard_normal(self.delay) * fading
        return total

    def _measured(self, rooms: tuple[Samples, ...], random: Generator) -> np.ndarray:
        room = rooms[random.integers(len(rooms))]
        onset = int(np.argmax(np.abs(room) >= np.abs(room).max() / 4))
        return np.pad(room / np.abs(room).max(), (self.delay, self.response))[onset:][: self.response]

    def _excerpt(self, noises: tuple[Samples, ...], random: Generator) -> np.ndarray:
        noise = noises[random.integers(len(noises))]
        start = random.integers(max(1, len(noise) - self.noise))
        return (np.resize(noise[start : start + self.noise], self.noise) - noise.mean()) / noise.std()

    def _equaliser(self, random: Generator, decibels: float) -> np.ndarray:
        """Gains that run straight between eight random levels, evenly spaced in pitch up to 8 kHz."""
        position = np.log1p(self.hertz / 300) / np.log1p(8000 / 300)
        return 10 ** (np.interp(position, np.linspace(0, 1, 8), random.normal(0, decibels, 8)) / 20)

    def _telephone(self, random: Generator) -> np.ndarray:
        """Butterworth slopes at about 300 and 3,400 Hz, and nothing above 4 kHz."""
        low = (random.uniform(150, 400) / (self.hertz + 1)) ** (2 * random.integers(2, 7))
        high = (self.hertz / random.uniform(3200, 3800)) ** (2 * random.integers(5, 14))
        return ((1 + low) * (1 + high)) ** -0.5 / (1 + (self.hertz / 3950) ** 80)

    def _filtered(self, signal: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return irfft(rfft(signal.astype(np.float32)) * gains.astype(np.float32)[self.nearest[len(signal)]])


def _read(setting: str, folder: str | None, sample_rate: int) -> tuple[Samples, ...]:
    if folder is None:
        return ()
    path = absolute_path(folder)
    require(path.is_dir(), f"{setting} must name a folder of recordings, and {path} is none.")
    files = audio_files(path)
    require(files, f"{setting} names {path}, which holds no recordings.")
    files = files[:: math.ceil(len(files) / MOST_FILES)]
    return tuple(_opening(file, sample_rate, MOST_SECONDS * sample_rate // len(files)) for file in files)


def _opening(file: Path, sample_rate: int, most: int) -> Samples:
    pieces, count = [np.empty(0, np.float32)], 0
    for piece in decode_pieces(file, sample_rate):
        pieces.append(piece)
        if (count := count + len(piece)) >= most:
            break
    if not count or not holds_sound(samples := np.concatenate(pieces)):
        raise AudioError(file, "silent")
    return samples
