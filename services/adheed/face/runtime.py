"""Runs a graph on ONNX Runtime, on the CPU or on CUDA."""

from __future__ import annotations

import ctypes
import os

import numpy as np
from numpy.typing import NDArray

from adheed.errors import AdheedError
from adheed.face.provider import Provider

# ONNX Runtime reads this as it loads, and otherwise reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Larger batches fall out of a CPU's cache and run slower.
_CPU_BATCH = 4


class Model:
    def __init__(self, graph: bytes, provider: Provider) -> None:
        options = onnxruntime.SessionOptions()
        # Cores are shared out by process. These graphs are too small to gain from threads.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        providers: list[object] = [_CPU]
        if provider is not Provider.CPU and _cuda_present():
            onnxruntime.preload_dlls()
            providers.insert(0, (_CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}))
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        # A session that cannot get CUDA falls back to the CPU without raising.
        self.provider = Provider.CUDA if _CUDA in self._session.get_providers() else Provider.CPU
        if provider is Provider.CUDA and self.provider is not provider:
            cause = "its libraries did not load; install adheed[gpu]" if _cuda_present() else "there is no NVIDIA GPU"
            raise AdheedError(f"CUDA was asked for, but {cause}")
        self.side: int = self._session.get_inputs()[0].shape[1]

    def __call__(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        if self.provider is Provider.CUDA or len(pixels) <= _CPU_BATCH:
            return list(self._session.run(None, {"pixels": pixels}))
        parts = [self(pixels[start : start + _CPU_BATCH]) for start in range(0, len(pixels), _CPU_BATCH)]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]


def _cuda_present() -> bool:
    """Asks the driver, since the GPU build of ONNX Runtime lists CUDA on every machine."""
    try:
        return _CUDA in onnxruntime.get_available_providers() and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
