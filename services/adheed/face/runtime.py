"""Runs a graph on ONNX Runtime, on the CPU or on CUDA."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import tempfile
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adheed.errors import AdheedError
from adheed.face.picture import Pixels
from adheed.face.provider import GPU_BATCHES, Provider

# ONNX Runtime reads this as it loads, and otherwise reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

Outputs = list[NDArray[np.float32]]

_CPU = "CPUExecutionProvider"
# TF32 has as few digits as float16, and would be used for coordinates too.
_CUDA = "CUDAExecutionProvider", {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}


class NoCudaError(AdheedError):
    def __init__(self) -> None:
        cause = "its libraries did not load; install adheed[gpu]" if cuda_present() else "there is no NVIDIA GPU"
        super().__init__(f"CUDA was asked for, but {cause}")


class OnnxModel:
    """On the CPU."""

    batches: tuple[int, ...] = (4,)  # Larger ones fall out of the cache and run slower.

    def __init__(self, graph: bytes, provider: Provider = Provider.CPU) -> None:
        self._session = _session(graph, provider)
        self.side: int = self._session.get_inputs()[0].shape[1]

    def __call__(self, pixels: Pixels) -> Outputs:
        most = self.batches[-1]
        if len(pixels) <= most:
            return self._run(pixels)
        parts = [self._run(pixels[start : start + most]) for start in range(0, len(pixels), most)]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def _run(self, pixels: Pixels) -> Outputs:
        return list(self._session.run(None, {"pixels": pixels}))


class BoundModel(OnnxModel):
    """For a GPU: bytes go into buffers that stay on the device, and the graph itself makes floats of them."""

    batches = GPU_BATCHES

    def __init__(self, graph: bytes, provider: Provider) -> None:
        super().__init__(graph, provider)
        device, self._bound = "cpu" if provider is Provider.CPU else "cuda", {}
        for size in self.batches:
            padded = np.zeros((size, self.side, self.side, 3), np.uint8)
            binding, buffer = (
                self._session.io_binding(),
                onnxruntime.OrtValue.ortvalue_from_numpy(padded.copy(), device),
            )
            binding.bind_ortvalue_input("pixels", buffer)
            for output in self._session.get_outputs():
                binding.bind_output(output.name, device)
            self._bound[size] = padded, buffer, binding

    def _run(self, pixels: Pixels) -> Outputs:
        padded, buffer, binding = next(bound for size, bound in self._bound.items() if size >= len(pixels))
        if len(pixels) < len(padded):
            padded[: len(pixels)] = pixels
        buffer.update_inplace(padded if len(pixels) < len(padded) else np.ascontiguousarray(pixels))
        self._session.run_with_iobinding(binding)
        return [output[: len(pixels)] for output in binding.copy_outputs_to_cpu()]


def _session(graph: bytes, provider: Provider, profile: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Cores are shared out by process. These graphs are too small to gain from threads.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = bool(profile), str(profile)
    if provider is Provider.CPU:
        return onnxruntime.InferenceSession(graph, options, providers=[_CPU])
    if cuda_present():
        with redirect_stdout(sys.stderr):  # Both print their troubles, which would land among a command's results.
            _load_cuda()
            session = onnxruntime.InferenceSession(graph, options, providers=[_CUDA, _CPU])
        session.disable_fallback()  # Or one failed run would move it to the CPU for good, away from its buffers.
        if _CUDA[0] in session.get_providers():  # Without CUDA it falls back to the CPU, and does not raise.
            return session
    raise NoCudaError


def operators_on_cpu(graph: bytes, provider: Provider) -> set[str]:
    """By ONNX Runtime's own profile of one run."""
    with tempfile.TemporaryDirectory() as folder:
        session = _session(graph, provider, Path(folder) / "profile")
        session.run(None, {"pixels": np.zeros([1, *session.get_inputs()[0].shape[1:]], np.uint8)})
        events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())]
    return {event["op_name"] for event in events if event.get("provider") == _CPU}


_load_cuda = cache(onnxruntime.preload_dlls)


def cuda_present() -> bool:
    """Asks the driver, since the GPU build of ONNX Runtime lists CUDA on every machine."""
    try:
        return _CUDA[0] in onnxruntime.get_available_providers() and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
