"""Recordings of simulated viewers."""

from fractions import Fraction

import av
import numpy as np

from adheed.simulate import portrait
from adheed.simulate.portrait import Act

SCRIPT = [(Act.WATCH, 2), (Act.SPEAK, 2), (Act.WATCH, 1), (Act.CLOSE_EYES, 2), (Act.LEAVE, 2), (Act.WATCH, 1)]
STORY = ["ok"] * 2 + ["speaking"] * 2 + ["ok"] + ["eyes_closed"] * 2 + ["no_face"] * 2 + ["ok"]
SHORT_SCRIPT = [(Act.WATCH, 1), (Act.YAWN, 2), (Act.WATCH, 1)]
SHORT_STORY = ["ok", "yawning", "yawning", "ok"]

_CODEC_OPTIONS = {"libx264": {"preset": "ultrafast"}, "libvpx": {"deadline": "realtime", "cpu-used": "8", "b": "800k"}}


def write(path, images, fps=10, *, codec="libx264", stamps=None, rotation=0, options=None, restamp=None, rate=None):
    """`stamps` are in milliseconds. `restamp` changes packets' times after encoding, which allows wrong ones."""
    with av.open(str(path), "w", options=options or {}) as out:
        stream = out.add_stream(codec, rate=rate or fps, options=_CODEC_OPTIONS.get(codec, {}))
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        packets = []
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            if not index:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base = stamps[index] if stamps else round(1000 * index / fps), Fraction(1, 1000)
            packets += stream.encode(frame)
        for index, packet in enumerate([*packets, *stream.encode()]):
            if restamp:
                packet.pts = packet.dts = restamp(index, packet.pts)
            out.mux(packet)
    return path


def viewer(path, script=SCRIPT, fps=10, change=None, **more):
    images = portrait.frames(script, fps)
    return write(path, map(change, images) if change else images, fps, **more)
