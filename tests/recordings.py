"""Writes sound in the containers and codecs that users have."""

import io
from types import SimpleNamespace

import av
import numpy as np

from emotion.audio import decode_pieces


def melody(seconds, rate):
    """Two gliding tones, so that no two moments sound alike."""
    time = np.arange(round(seconds * rate)) / rate
    return (
        0.3 * np.sin(2 * np.pi * (200 + 40 * time) * time) + 0.2 * np.sin(2 * np.pi * (1500 - 30 * time) * time)
    ).astype(np.float32)


def encode(path, samples, rate, codec, video=None, options=None):
    """Mono samples, or none, in the container that the suffix names, beside a picture if `video` names a codec."""
    with av.open(str(path), "w", options=options) as container:
        picture = video and container.add_stream(video, rate=25, width=32, height=32)
        # AAC's noise substitution would make a decoder's output depend on where it began.
        # FFmpeg's default AAC coder can loop for ever on a beep in digital silence.
        coding = {"aac_pns": "0", "aac_coder": "twoloop"} if codec == "aac" else {}
        sound = codec and container.add_stream(codec, rate, coding, layout="mono")
        for _ in range(round(25 * len(samples) / rate) if video else 0):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        if video:
            container.mux(picture.encode(None))
        if codec:
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = rate, 0
            container.mux(sound.encode(frame) + sound.encode(None))
    return path


def retimed(source, target, move):
    """A copy whose sound packets have the times `move(seconds)`. Those for which it gives None are lost."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        streams = {stream.index: new.add_stream_from_template(stream) for stream in old.streams}
        for packet in old.demux():
            if not packet.size:
                continue
            if packet.stream.type == "audio":
                if (seconds := move(float(packet.pts * packet.time_base))) is None:
                    continue
                packet.pts = packet.dts = round(seconds / packet.time_base)
            packet.stream = streams[packet.stream.index]
            new.mux(packet)
    return target


def piped(path):
    """A file's samples at 16 kHz, through a stream that cannot seek."""
    return np.concatenate([*decode_pieces(SimpleNamespace(read=io.BytesIO(path.read_bytes()).read), 16000)])
