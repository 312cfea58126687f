"""Ways in which a recording gets copied. Each takes and gives samples at 16 kHz."""

import io

import av
import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from emotion.audio import decode_pieces

RATE = 16000


def encoded(samples, format, codec, rate=RATE, bit_rate=None, layout="mono"):
    file = io.BytesIO()
    with av.open(file, "w", format) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(resample_poly(samples, rate, RATE).astype(np.float32)[None], "fltp", "mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def through(*coding):
    return lambda samples: np.concatenate(list(decode_pieces(io.BytesIO(encoded(samples, *coding)), RATE)))


def quieter(samples, gain=0.25):
    return through("wav", "pcm_s16le")(gain * samples)


def trimmed(samples):
    """By an odd number of samples, so that no frame lies where it lay."""
    return samples[len(samples) // 5 | 1 : -len(samples) // 5]


def telephone(samples):
    return through("wav", "pcm_mulaw", 8000)(
        sosfilt(butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), samples)
    )


def noisy(samples, level=0.1):
    return samples + np.random.default_rng(len(samples)).normal(0, level * samples.std(), len(samples))


def without_pauses(samples):
    """Every 30 ms that lies 30 dB under the loudest is cut out, within words too."""
    frames = samples[: len(samples) // 480 * 480].reshape(-1, 480)
    return frames[frames.std(1) > 0.03 * frames.std(1).max()].ravel()


mp3 = through("mp3", "libmp3lame", RATE, 32000)
WHOLE_COPIES = {
    "12 dB quieter": quieter,
    "resampled to 8 kHz": through("wav", "pcm_s16le", 8000),
    "MP3 at 32 kbit/s": mp3,
    "AAC at 32 kbit/s": through("adts", "aac", RATE, 32000),
    "Opus at 24 kbit/s": through("ogg", "libopus", RATE, 24000),
}
COPIES = WHOLE_COPIES | {
    "30 dB quieter": lambda samples: quieter(samples, 0.03),
    "white noise 20 dB down": noisy,
    "Opus at 12 kbit/s": through("ogg", "libopus", RATE, 12000),
    "telephone band in μ-law": telephone,
    "a fifth trimmed from each end": trimmed,
    "trimmed, quieter and MP3": lambda samples: mp3(0.5 * trimmed(samples)),
    "pauses removed": without_pauses,
}
