"""The public gRPC stream's messages, both ways."""

from __future__ import annotations

import av
import numpy as np

from adheed import wire
from adheed.errors import InputError
from adheed.face.picture import Picture
from adheed.ingest import frames
from adheed.schema.results import FollowedVerdict
from adheed.v1 import device_pb2, ingest_pb2, verdict_pb2
from adheed.verdicts.ad_clock import EventKind, PlayerEvent
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.marks import Mark
from adheed.verdicts.rule import State, Verdict
from adheed.verdicts.timeline import Summary

_RAW = {ingest_pb2.FRAME_FORMAT_I420: "yuv420p", ingest_pb2.FRAME_FORMAT_RGB: "rgb24"}


class FrameReader:
    """One for each stream."""

    def __init__(self) -> None:
        self._jpeg, self._convert = frames.live_decoder("mjpeg"), frames.Converter()

    def __call__(self, message: ingest_pb2.Frame) -> Picture:
        if message.rotation_degrees not in (0, 90, 180, 270):
            raise InputError(f"rotation_degrees is {message.rotation_degrees}; it must be 0, 90, 180 or 270")
        if message.format == ingest_pb2.FRAME_FORMAT_JPEG:
            frame = self._decode(message.data)
        elif message.format in _RAW:
            frame = _raw(message)
        else:
            raise InputError("a frame's format must be JPEG, I420 or RGB")
        return self._convert(frame, message.rotation_degrees)

    def _decode(self, data: bytes) -> av.VideoFrame:
        try:
            (frame,) = self._jpeg.decode(av.Packet(data or b"\0"))  # An empty packet would close the decoder.
        except (av.FFmpegError, ValueError) as error:
            raise InputError(f"a frame is not a JPEG of at most {frames.MAX_LIVE_PIXELS:,} pixels") from error
        frames.check_size(frame.width, frame.height, frames.MAX_LIVE_PIXELS)
        return frame


def _raw(message: ingest_pb2.Frame) -> av.VideoFrame:
    width, height, planar = message.width, message.height, message.format == ingest_pb2.FRAME_FORMAT_I420
    frames.check_size(width, height, frames.MAX_LIVE_PIXELS)
    if planar and (width % 2 or height % 2):
        raise InputError(f"an I420 frame's sides must be even, not {width}×{height}")
    shape, pixels = (height * 3 // 2, width) if planar else (height, width, 3), np.frombuffer(message.data, np.uint8)
    if len(pixels) != np.prod(shape):
        raise InputError(f"a {width}×{height} frame of this format has {np.prod(shape)} bytes, not {len(pixels)}")
    return av.VideoFrame.from_ndarray(pixels.reshape(shape), _RAW[message.format])


def frame_message(capture_seconds: float, picture: Picture) -> ingest_pb2.Frame:
    return ingest_pb2.Frame(
        capture_seconds=capture_seconds,
        format=ingest_pb2.FRAME_FORMAT_I420,
        data=picture.to_i420().tobytes(),
        width=picture.width,
        height=picture.height,
    )


def facts(message: ingest_pb2.DeviceFacts) -> DeviceFacts:
    screen = message.screen_width_cm, message.screen_height_cm
    return DeviceFacts(
        wire.from_wire(device_pb2.Device, message.device, Device),
        wire.from_wire(device_pb2.Camera, message.camera, Camera),
        screen if any(screen) else None,
    )


def facts_message(facts: DeviceFacts) -> ingest_pb2.DeviceFacts:
    width, height = facts.screen_cm or (0, 0)
    return ingest_pb2.DeviceFacts(
        device=wire.to_wire(device_pb2.Device, facts.device),
        camera=wire.to_wire(device_pb2.Camera, facts.camera),
        screen_width_cm=width,
        screen_height_cm=height,
    )


def event(message: ingest_pb2.PlayerEvent) -> PlayerEvent:
    kind = wire.required(ingest_pb2.EventKind, message.kind, EventKind)
    return PlayerEvent(
        message.capture_seconds, kind, message.ad, message.ad_seconds, message.label, message.duration_seconds
    )


def verdict_message(verdict: Verdict) -> verdict_pb2.Verdict:
    return verdict_pb2.Verdict(
        exposure=verdict.exposure,
        ad=verdict.ad,
        second=verdict.second,
        state=wire.to_wire(verdict_pb2.State, verdict.state),
        reasons=[wire.to_wire(verdict_pb2.Reason, reason) for reason in verdict.reasons],
        cause=wire.to_wire(verdict_pb2.Cause, verdict.cause),
        final=verdict.final,
        wandering=verdict.wandering,
    )


def followed_message(followed: FollowedVerdict) -> verdict_pb2.FollowResponse:
    """From the log's own words, some of which a later release may have written."""
    message = verdict_pb2.Verdict(
        exposure=followed.exposure,
        ad=followed.ad,
        second=followed.second,
        state=wire.word_to_wire(verdict_pb2.State, followed.state),
        reasons=[wire.word_to_wire(verdict_pb2.Reason, reason) for reason in followed.reasons],
        cause=wire.word_to_wire(verdict_pb2.Cause, followed.cause),
        final=followed.final,
        wandering=followed.wandering,
    )
    return verdict_pb2.FollowResponse(session=followed.session, verdict=message, cursor=followed.cursor)


def verdict(message: verdict_pb2.Verdict) -> Verdict:
    """For a client. A reason or cause from a later release is passed over, and the state stands."""
    reasons = [reason for reason in message.reasons if reason in verdict_pb2.Reason.values()]
    cause = message.cause if message.cause in verdict_pb2.Cause.values() else 0
    return Verdict(
        message.second,
        wire.required(verdict_pb2.State, message.state, State),
        tuple(wire.required(verdict_pb2.Reason, reason, Mark) for reason in reasons),
        wire.from_wire(verdict_pb2.Cause, cause, Mark),
        message.final,
        message.exposure,
        message.ad,
        message.wandering if message.HasField("wandering") else None,
    )


_SUMMARY_AS_IS = ("device_inferred", "calibrated", "second_face", "model_version", "profile_version")


def summary_message(summary: Summary) -> ingest_pb2.Summary:
    return ingest_pb2.Summary(
        device=wire.to_wire(device_pb2.Device, summary.device),
        camera=wire.to_wire(device_pb2.Camera, summary.camera),
        **{name: getattr(summary, name) for name in _SUMMARY_AS_IS},
    )


def summary(message: ingest_pb2.Summary) -> Summary:
    return Summary(
        device=wire.required(device_pb2.Device, message.device, Device),
        camera=wire.required(device_pb2.Camera, message.camera, Camera),
        **{name: getattr(message, name) for name in _SUMMARY_AS_IS},
    )
