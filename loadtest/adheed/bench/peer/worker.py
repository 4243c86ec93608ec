"""The peer. It runs in MediaPipe's own environment, so it imports nothing of adheed's.

It is written to be quick: one thread for OpenCV and FFmpeg, the cheapest way to RGB, and frames that it skips are
never converted. It does less than adheed: it finds landmarks, and neither reads, judges nor stores them.
One JSON request a line, and one answer each.
"""

import asyncio
import json
import math
import os
import sys
import time
from contextlib import suppress
from typing import Any

import aioice.ice
import av
import cv2
import mediapipe
import numpy as np
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from google.protobuf import text_format
from mediapipe.framework import calculator_pb2
from mediapipe.framework.formats import rect_pb2
from mediapipe.python.solution_base import SolutionBase

# The mesh alone, with no detector before it.
_MESH_GRAPH = """
input_stream: "image" input_stream: "roi" input_side_packet: "attention" output_stream: "landmarks"
node {
  calculator: "FaceLandmarkCpu" input_stream: "IMAGE:image" input_stream: "ROI:roi"
  input_side_packet: "WITH_ATTENTION:attention" output_stream: "LANDMARKS:landmarks"
}
"""
_analysed = 0
_viewers: dict[asyncio.Task[None], RTCPeerConnection] = {}


class PeerViewer:
    def __init__(self, rate: float | None = None) -> None:
        """`rate` is the frames to analyse in a second; all of them if None."""
        self.mesh, self._rate, self._tick = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True), rate, -1

    def see(self, frame: Any) -> None:
        if self._rate:
            last, self._tick = self._tick, math.floor(frame.time * self._rate + 0.25)
            if last == self._tick:
                return
        self.analyse(frame.to_ndarray(format="yuv420p"))

    def analyse(self, i420: Any) -> None:
        global _analysed
        self.mesh.process(cv2.cvtColor(i420, cv2.COLOR_YUV2RGB_I420))
        _analysed += 1


async def track(file: str) -> float:
    """CPU seconds from decoded frames to landmarks, after the first frame."""
    frames, viewer = np.load(file), PeerViewer()
    with viewer.mesh:
        viewer.analyse(frames[0])
        started = time.process_time()
        for frame in frames[1:]:
            viewer.analyse(frame)
        return time.process_time() - started


async def analyze(file: str, rate: float | None) -> float:
    """CPU seconds for a recording. Starting Python and loading the libraries are not counted."""
    started, viewer = time.process_time(), PeerViewer(rate)
    with viewer.mesh, av.open(file) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            viewer.see(frame)
    return time.process_time() - started


async def answer(offer: str, rate: float | None) -> str:
    async def watch(track: MediaStreamTrack) -> None:
        viewer = PeerViewer(rate)
        with viewer.mesh, suppress(MediaStreamError):
            while True:
                viewer.see(await track.recv())

    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    await peer.setRemoteDescription(RTCSessionDescription(offer, "offer"))
    _viewers[asyncio.create_task(watch(peer.getReceivers()[0].track))] = peer
    await peer.setLocalDescription(await peer.createAnswer())
    return peer.localDescription.sdp


async def hang_up() -> None:
    while _viewers:
        task, peer = _viewers.popitem()
        task.cancel()
        await asyncio.gather(task, peer.close(), return_exceptions=True)


async def analysed() -> int:
    return _analysed


async def landmarks(file: str) -> list[Any]:
    """For each RGB crop, its landmarks in pixels, or None."""
    graph = text_format.Parse(_MESH_GRAPH, calculator_pb2.CalculatorGraphConfig())
    whole = rect_pb2.NormalizedRect(x_center=0.5, y_center=0.5, width=1, height=1)
    found = []
    with SolutionBase(graph_config=graph, side_inputs={"attention": True}, outputs=["landmarks"]) as mesh:
        for crop in np.load(file):
            points = mesh.process({"image": crop, "roi": whole}).landmarks
            found.append(points and [[len(crop) * v for v in (p.x, p.y, p.z)] for p in points.landmark])
    return found


async def main() -> None:
    cv2.setNumThreads(1)
    aioice.ice.get_host_addresses = lambda use_ipv4, use_ipv6: ["127.0.0.1"]  # It leaves loopback out.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MediaPipe's own prints must not mix with the answers.
    while line := await asyncio.to_thread(sys.stdin.readline):
        job, *given = json.loads(line)
        print(json.dumps(await globals()[job](*given)), file=answers, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
