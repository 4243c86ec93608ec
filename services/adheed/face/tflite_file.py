"""Reads a TensorFlow Lite file into plain operators and arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers
from numpy.typing import NDArray

_DTYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_WINDOW_OPTIONS = {
    "CONV_2D": tflite.Conv2DOptions,
    "DEPTHWISE_CONV_2D": tflite.DepthwiseConv2DOptions,
    "MAX_POOL_2D": tflite.Pool2DOptions,
}


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: tuple[int, ...]
    options: dict[str, Any]


class TfliteNetwork:
    """Tensors are numbered. Each is a constant, the input, or the output of one operator."""

    def __init__(self, content: bytes) -> None:
        model = tflite.Model.GetRootAsModel(content, 0)
        graph = model.Subgraphs(0)
        self.input: int = graph.Inputs(0)
        self.outputs: dict[str, int] = {graph.Tensors(i).Name().decode(): int(i) for i in graph.OutputsAsNumpy()}
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.constants: dict[int, NDArray[Any]] = {}
        self.producers: dict[int, Operator] = {}

        for index in range(graph.TensorsLength()):
            tensor = graph.Tensors(index)
            shape = self.shapes[index] = tuple(tensor.Shape(axis) for axis in range(tensor.ShapeLength()))
            buffer = model.Buffers(tensor.Buffer())
            if buffer.DataLength():
                values = buffer.DataAsNumpy().view(_DTYPES[tensor.Type()])
                sparsity = tensor.Sparsity()
                self.constants[index] = _densify(values, shape, sparsity) if sparsity else values.reshape(shape)

        for index in range(graph.OperatorsLength()):
            raw = graph.Operators(index)
            operator = _operator(raw, model.OperatorCodes(raw.OpcodeIndex()))
            if operator.kind in ("DEQUANTIZE", "DENSIFY"):
                self.constants[raw.Outputs(0)] = self.constants[operator.inputs[0]].astype(np.float64)
            else:
                self.producers[raw.Outputs(0)] = operator

    def upstream(self, tensor: int, kind: str) -> int:
        """The nearest tensor made by an operator of this kind, following first inputs back."""
        while self.producers[tensor].kind != kind:
            tensor = self.producers[tensor].inputs[0]
        return tensor


def _operator(raw: Any, code: Any) -> Operator:
    kind = tflite.opcode2name(code.BuiltinCode())
    options: dict[str, Any] = {}
    if kind == "CUSTOM":
        kind = code.CustomCode().decode()
        if raw.CustomOptionsLength():
            options = flexbuffers.Loads(raw.CustomOptionsAsNumpy().tobytes())
    elif kind in _WINDOW_OPTIONS:
        window = _builtin_options(raw, _WINDOW_OPTIONS[kind])
        options = {"stride": window.StrideH(), "same": window.Padding() == tflite.Padding.SAME, "relu": _relu(window)}
    elif kind == "ADD":
        options = {"relu": _relu(_builtin_options(raw, tflite.AddOptions))}
    return Operator(kind, tuple(map(int, raw.InputsAsNumpy())), options)


def _builtin_options(raw: Any, reader: Any) -> Any:
    table, options = raw.BuiltinOptions(), reader()
    options.Init(table.Bytes, table.Pos)
    return options


def _relu(options: Any) -> bool:
    return bool(options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU)


def _densify(values: NDArray[Any], shape: tuple[int, ...], sparsity: Any) -> NDArray[Any]:
    """Expands a 1×1 kernel that is stored as compressed sparse rows, one row an output channel."""
    columns = sparsity.DimMetadata(3)
    starts = _index_vector(columns.ArraySegments(), columns.ArraySegmentsType())
    indices = _index_vector(columns.ArrayIndices(), columns.ArrayIndicesType())
    dense = np.zeros((shape[0], shape[3]), values.dtype)
    dense[np.repeat(np.arange(shape[0]), np.diff(starts)), indices] = values
    return dense.reshape(shape)


def _index_vector(table: Any, kind: int) -> NDArray[np.int64]:
    vector = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy(), np.int64)
