"""Messages for the public gRPC stream."""

from contextlib import suppress

import cv2
import grpc

from adheed.ingest import grpc_messages
from adheed.simulate import portrait
from adheed.v1.ingest_pb2 import StreamRequest

EPOCH = 1_800_000_000  # Any steady clock will do.


def frame(seconds, image, kind="JPEG", **more):
    data = {
        "JPEG": lambda: cv2.imencode(".jpg", image)[1],
        "RGB": lambda: image[..., ::-1],
        "I420": lambda: cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420),
    }[kind]().tobytes()
    fields = {"format": f"FRAME_FORMAT_{kind}", "data": data, "width": image.shape[1], "height": image.shape[0]}
    return StreamRequest(frame={"capture_seconds": EPOCH + seconds} | fields | more)


def frames(script, kind="JPEG", fps=10, start=0):
    return [frame(start + n / fps, image, kind) for n, image in enumerate(portrait.frames(script, fps))]


def event(seconds, kind, ad="", ad_seconds=0, label=""):
    return StreamRequest(
        event={
            "capture_seconds": EPOCH + seconds,
            "kind": f"EVENT_KIND_{kind}",
            "ad": ad,
            "ad_seconds": ad_seconds,
            "label": label,
        }
    )


async def collect(stream):
    """Live verdicts, final verdicts, the summary and the error."""
    verdicts, summary, fault = [], None, None
    try:
        async for response in stream:
            if response.HasField("verdict"):
                verdicts.append(grpc_messages.verdict(response.verdict))
            else:
                summary = grpc_messages.summary(response.summary)
    except grpc.aio.AioRpcError as error:
        fault = error
    return [v for v in verdicts if not v.final], [v for v in verdicts if v.final], summary, fault


async def ending(stream):
    """Reads what is left, and gives the status."""
    with suppress(grpc.aio.AioRpcError):
        while await stream.read() is not grpc.aio.EOF:
            pass
    return await stream.code()
