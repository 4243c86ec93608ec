"""Restates a TensorFlow Lite network's layers in ONNX, in the form that ONNX Runtime runs fastest.

ONNX Runtime keeps convolutions in a blocked channel layout, and pays for two copies around any operator that
does not know it. So everything here is said with Conv, Relu, Add and MaxPool. Three rewrites, all exact:

- PRelu is Relu plus a 1×1 depthwise convolution. What is left of the slope travels on as a per-channel
  `scale`, which the next convolution folds into its weights.
- Padding of channels is a 1×1 convolution.
- Parallel branches of one shape ("lanes") run as one grouped convolution.

A GPU has no such layout and pays for each pass over memory, so its forms keep PRelu.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from adheed.face.tflite_file import Operator, TfliteNetwork

Lanes = tuple[int, ...]
Floats = NDArray[np.float64]


class Form(Enum):
    CPU = auto()
    GPU = auto()
    GPU16 = auto()  # Feature maps are float16. Coordinates are not: it has steps of an eighth of a pixel there.


class Graph:
    """An ONNX graph under construction."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self.half = False  # whether the next nodes work in float16
        self._halves: set[str] = set()

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Adds a node and names its output. An input that is not a name becomes a constant."""
        names = [self._cast(given) if isinstance(given, str) else self._constant(given) for given in inputs]
        return self._node(kind, names, **attributes)

    def _cast(self, name: str) -> str:
        if self.half == (name in self._halves):
            return name
        return self._node("Cast", [name], to=onnx.TensorProto.FLOAT16 if self.half else onnx.TensorProto.FLOAT)

    def _node(self, kind: str, names: list[str], **attributes: Any) -> str:
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(kind, names, [output], name=output, **attributes))
        if self.half:
            self._halves.add(output)
        return output

    def _constant(self, given: ArrayLike) -> str:
        array = np.asarray(given)
        name = f"constant_{len(self._constants)}"
        typed = array.astype(np.int64 if array.dtype.kind != "f" else np.float16 if self.half else np.float32)
        self._constants.append(onnx.numpy_helper.from_array(typed, name))
        return name

    def model(self, side: int, outputs: list[str]) -> bytes:
        """Finishes a graph whose input, `pixels`, is a batch of square RGB byte pictures."""
        pixels = onnx.helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, ["batch", side, side, 3])
        results = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = onnx.helper.make_graph(self._nodes, "adheed", [pixels], results, self._constants)
        # Kernels for CUDA come later than the CPU's, and an operator without one runs on the CPU.
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)], ir_version=9)
        return bytes(model.SerializeToString())


class Value(NamedTuple):
    """A channels-first tensor. The network's own tensor is this one times `scale`, channel by channel."""

    name: str
    scale: Floats


class Layers:
    """Emits, on demand, the layers that a tensor needs. `known` holds what is emitted or supplied."""

    def __init__(self, network: TfliteNetwork, graph: Graph, form: Form) -> None:
        self._network, self._graph, self._form = network, graph, form
        self.known: dict[Lanes, Value] = {}

    def exact(self, *lanes: int) -> str:
        """These tensors side by side along the channels, with no scale left over."""
        value = self.value(lanes)
        return value.name if (value.scale == 1).all() else self._per_channel(value.name, value.scale)

    def enter(self, name: str, scale: Floats) -> Value:
        """Brings a plain tensor into the blocked layout, which only a convolution's output is kept in."""
        return (
            Value(self._per_channel(name, scale), np.ones(len(scale))) if self._form is Form.CPU else Value(name, scale)
        )

    def value(self, lanes: Lanes) -> Value:
        if lanes not in self.known:
            is_map = self._network.shapes[lanes[0]][1] > 1
            outer, self._graph.half = self._graph.half, self._form is Form.GPU16 and is_map
            self.known[lanes] = self._emit(lanes)
            self._graph.half = outer
        return self.known[lanes]

    def _emit(self, lanes: Lanes) -> Value:
        if len(set(lanes)) < len(lanes):
            return self._fork(lanes)
        operators = [self._network.producers[lane] for lane in lanes]
        match operators[0].kind:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._convolve(operators)
            case "ADD":
                return self._add(operators)
            case "PRELU":
                return self._prelu(operators)
            case "MAX_POOL_2D":
                return self._pool(operators)
            case "PAD":
                return self._pad(operators)
        source, op = self.exact(*_inputs(operators, 0)), self._graph.op
        match operators[0].kind:
            case "RELU":
                name = op("Relu", source)
            case "RESIZE_BILINEAR":
                name = op("Resize", source, "", [1.0, 1.0, 2.0, 2.0], mode="linear")
            case "DEPTH_TO_SPACE":
                name = op("DepthToSpace", source, blocksize=2)
            case kind:
                raise NotImplementedError(f"TensorFlow Lite operator {kind}")
        return Value(name, np.ones(len(lanes) * self._network.shapes[lanes[0]][3]))

    def _fork(self, lanes: Lanes) -> Value:
        """Lanes that share a trunk: compute each once, then repeat its channels."""
        distinct = tuple(dict.fromkeys(lanes))
        trunk = self.value(distinct)
        channels = np.arange(len(trunk.scale)).reshape(len(distinct), -1)
        chosen = channels[[distinct.index(lane) for lane in lanes]].ravel()
        return self.enter(self._graph.op("Gather", trunk.name, chosen, axis=1), trunk.scale[chosen])

    def _convolve(self, operators: list[Operator], scale: Floats | None = None) -> Value:
        first = operators[0]
        source = self.value(_inputs(operators, 0))
        kernels, biases = self._constants(operators, 1), self._constants(operators, 2)
        if first.kind == "DEPTHWISE_CONV_2D":
            kernel = np.concatenate(kernels, axis=3).transpose(3, 0, 1, 2) * source.scale[:, None, None, None]
            groups = len(kernel)
        else:
            # Lanes with fewer outputs get zero filters, since groups must be of one size.
            groups, width = len(operators), max(map(len, kernels))
            biases = [np.pad(bias, (0, width - len(bias))) for bias in biases]
            folded = [k * s for k, s in zip(kernels, source.scale.reshape(groups, -1), strict=True)]
            widened = [np.pad(k, [(0, width - len(k)), (0, 0), (0, 0), (0, 0)]) for k in folded]
            kernel = np.concatenate(widened).transpose(0, 3, 1, 2)
        scale = np.ones(len(kernel)) if scale is None else scale
        stride, size = first.options["stride"], kernel.shape[2]
        padding = max(size - stride, 0) if first.options["same"] else 0
        name = self._graph.op(
            "Conv",
            source.name,
            kernel / scale[:, None, None, None],
            np.concatenate(biases) / scale,
            group=groups,
            strides=[stride] * 2,
            pads=[padding // 2] * 2 + [padding - padding // 2] * 2,
        )
        return Value(self._graph.op("Relu", name) if first.options["relu"] else name, scale)

    def _add(self, operators: list[Operator]) -> Value:
        skip, branch = self.value(_inputs(operators, 0)), _inputs(operators, 1)
        if (skip.scale == 1).all():
            other = self.exact(*branch)
        else:  # The convolution takes on the skip's scale, so that the two can be added as they are.
            other = self._convolve([self._network.producers[lane] for lane in branch], skip.scale).name
        name = self._graph.op("Add", other, skip.name)
        return Value(self._graph.op("Relu", name) if operators[0].options["relu"] else name, skip.scale)

    def _prelu(self, operators: list[Operator]) -> Value:
        source = self.value(_inputs(operators, 0))
        slope = np.concatenate([slope.ravel() for slope in self._constants(operators, 1)])
        if self._form is not Form.CPU:  # No scale is ever left on its input.
            return Value(self._graph.op("PRelu", source.name, slope[:, None, None]), source.scale)
        slope = np.where(slope == 1, 1 - 1e-6, slope)
        # prelu(scale·z) = linear·z + bent·relu(z); `bent` becomes the new scale.
        linear = source.scale * np.where(source.scale > 0, slope, 1)
        bent = np.abs(source.scale) * (1 - slope)
        rectified = self._graph.op("Relu", source.name)
        return Value(self._graph.op("Add", self._per_channel(source.name, linear / bent), rectified), bent)

    def _pool(self, operators: list[Operator]) -> Value:
        name, scale = self.value(_inputs(operators, 0))
        if (scale < 0).any():  # A negative scale would turn the maximum into a minimum.
            name, scale = self._per_channel(name, np.sign(scale)), np.abs(scale)
        return Value(self._graph.op("MaxPool", name, kernel_shape=[2, 2], strides=[2, 2]), scale)

    def _pad(self, operators: list[Operator]) -> Value:
        source = self.value(_inputs(operators, 0))
        _, rows, columns, (_, extra) = self._constants(operators, 1)[0]
        if not extra:  # ONNX Runtime moves padding of rows and columns into the convolution that follows.
            pads = [0, 0, rows[0], columns[0], 0, 0, rows[1], columns[1]]
            return Value(self._graph.op("Pad", source.name, pads), source.scale)
        scales = source.scale.reshape(len(operators), -1)
        kernel = np.concatenate([np.pad(np.diag(scale), [(0, extra), (0, 0)]) for scale in scales])
        name = self._graph.op("Conv", source.name, kernel[:, :, None, None], group=len(operators))
        return Value(name, np.ones(len(kernel)))

    def _per_channel(self, name: str, factors: Floats) -> str:
        return self._graph.op("Conv", name, factors[:, None, None, None], group=len(factors))

    def _constants(self, operators: list[Operator], position: int) -> list[NDArray[Any]]:
        return [self._network.constants[tensor] for tensor in _inputs(operators, position)]


def _inputs(operators: list[Operator], position: int) -> Lanes:
    return tuple(operator.inputs[position] for operator in operators)
