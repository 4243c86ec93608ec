"""Runs in MediaPipe's own environment, so it imports nothing of adheed's. One JSON request a line, one answer each."""

import json
import os
import sys
import time
from typing import Any

import cv2
import mediapipe
import numpy as np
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


def track(file: str) -> dict[str, float]:
    """From decoded I420 frames to landmarks. Reading them out of the result, as a real program must, is not timed."""
    frames = np.load(file)
    with mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) as mesh:
        mesh.process(cv2.cvtColor(frames[0], cv2.COLOR_YUV2RGB_I420))
        started = time.process_time()
        for frame in frames[1:]:
            mesh.process(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420))
        return {"cpu_seconds": time.process_time() - started}


def landmarks(file: str) -> list[Any]:
    """For each RGB crop, its landmarks in pixels, or None."""
    graph = text_format.Parse(_MESH_GRAPH, calculator_pb2.CalculatorGraphConfig())
    whole = rect_pb2.NormalizedRect(x_center=0.5, y_center=0.5, width=1, height=1)
    found = []
    with SolutionBase(graph_config=graph, side_inputs={"attention": True}, outputs=["landmarks"]) as mesh:
        for crop in np.load(file):
            points = mesh.process({"image": crop, "roi": whole}).landmarks
            found.append(points and [[len(crop) * v for v in (p.x, p.y, p.z)] for p in points.landmark])
    return found


if __name__ == "__main__":
    cv2.setNumThreads(1)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MediaPipe's own prints must not mix with the answers.
    for line in sys.stdin:
        job, file = json.loads(line)
        print(json.dumps({"track": track, "landmarks": landmarks}[job](file)), file=answers, flush=True)
