"""Builds the two ONNX graphs, detector and mesh, from MediaPipe's TensorFlow Lite files."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from adheed.face.layers import Form, Graph, Layers, Value
from adheed.face.tflite_file import TfliteNetwork

_MESH_POINTS = 468
_PATCH_SIDE = 16
# The attention heads, each with the patch it reads: lips, an eye, the other eye.
_HEADS = {"output_lips": 0, "output_left_eye": 1, "output_right_eye": 2, "output_left_iris": 1, "output_right_iris": 2}


def detector(content: bytes) -> bytes:
    """Pixels to, for each anchor, a box with six key points (batch, anchors, 16) and a logit (batch, anchors, 1)."""
    network, graph = TfliteNetwork(content), Graph()
    layers = Layers(network, graph, Form.CPU)
    centred = graph.op("Sub", _planes(graph), 127.5)
    layers.known[network.input,] = Value(centred, np.full(3, 1 / 127.5))
    outputs = []
    for output in network.outputs.values():
        width = network.shapes[output][2]
        producer = network.producers[output]
        parts = producer.inputs if producer.kind == "CONCATENATION" else [output]
        rows = [
            graph.op(
                "Reshape",
                graph.op("Transpose", layers.exact(network.producers[p].inputs[0]), perm=[0, 2, 3, 1]),
                [0, -1, width],
            )
            for p in parts
        ]
        outputs.append(graph.op("Concat", *rows, axis=1))
    return graph.model(network.shapes[network.input][1], outputs)


def mesh(content: bytes, form: Form) -> bytes:
    """Pixels to 478 landmarks in crop pixels (batch, 478, 3) and the logit that a face is there (batch)."""
    network, graph = TfliteNetwork(content), Graph()
    layers, op = Layers(network, graph, form), graph.op
    layers.known[network.input,] = Value(_planes(graph), np.full(3, 1 / 255))
    side = network.shapes[network.input][1]

    coarse = op(
        "Reshape", layers.exact(network.upstream(network.outputs["output_mesh_identity"], "CONV_2D")), [0, -1, 3]
    )
    heads = [network.upstream(network.outputs[name], "CONV_2D") for name in _HEADS]
    patches = tuple(network.upstream(head, "TransformTensorBilinear") for head in heads[:3])
    samplers = [network.producers[patch] for patch in patches]
    regions = [network.producers[sampler.inputs[1]].options for sampler in samplers]
    maps = _patch_maps(graph, coarse, regions)

    feature_tensor = samplers[0].inputs[0]
    features = layers.value((feature_tensor,))
    sampled = _sample(graph, features.name, network.shapes[feature_tensor], side, maps)
    layers.known[patches] = layers.enter(sampled, np.tile(features.scale, len(patches)))

    # The heads count in their patches, as finely as the crop does against the feature map.
    points = op("Reshape", layers.exact(*heads), [0, len(heads), -1, 2])
    points = op("Mul", points, network.shapes[feature_tensor][1] / side)
    homogeneous = op("Pad", points, [0, 0, 0, 0, 0, 0, 0, 1], 1.0)
    refined = op("MatMul", homogeneous, op("Gather", maps, list(_HEADS.values()), axis=1))
    landmarks = _merge(graph, coarse, refined, [region["subset_idxs"] for region in regions])
    return graph.model(side, [landmarks, op("Reshape", layers.exact(network.outputs["conv_faceflag"]), [-1])])


def _planes(graph: Graph) -> str:
    return graph.op("Cast", graph.op("Transpose", "pixels", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)


def _patch_maps(graph: Graph, coarse: str, regions: list[dict[str, Any]]) -> str:
    """For each region, the matrix that takes a patch's (x, y, 1) to the crop's (x, y): (batch, regions, 3, 2).

    A patch is the box around the region's landmarks, level with two of them, and enlarged.
    """
    op = graph.op
    flat = op("Slice", coarse, [0], [2], [2])
    left, right = (
        op("Gather", flat, [[region[key]] for region in regions], axis=1)
        for key in ("left_rotation_idx", "right_rotation_idx")
    )
    along = op("Sub", right, left)
    along = op("Div", along, op("ReduceL2", along, [3]))
    axes = op("Reshape", op("MatMul", along, [[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, -1.0, 0.0]]), [0, 0, 2, 2])
    most = max(len(region["subset_idxs"]) for region in regions)
    members = op("Gather", flat, [np.resize(region["subset_idxs"], most) for region in regions], axis=1)
    level = op("MatMul", axes, op("Transpose", members, perm=[0, 1, 3, 2]))
    low, high = op("ReduceMin", level, [3]), op("ReduceMax", level, [3])
    size = op("Mul", op("Sub", high, low), regions[0]["scale_x"])
    corner = op("Mul", op("Sub", op("Add", low, high), size), 0.5)
    origin = op("MatMul", op("Transpose", corner, perm=[0, 1, 3, 2]), axes)
    return op("Concat", op("Mul", axes, op("Div", size, float(_PATCH_SIDE))), origin, axis=2)


def _sample(graph: Graph, features: str, shape: tuple[int, ...], side: int, maps: str) -> str:
    """Reads every patch from the feature map, bilinearly, and stacks the patches along the channels.

    GridSample says this in one node, but works value by value. Gathering whole pixels is four times as fast.
    """
    op, (_, width, _, channels) = graph.op, shape
    y, x = np.mgrid[:_PATCH_SIDE, :_PATCH_SIDE].reshape(2, -1) + 0.5
    spots = op("MatMul", np.stack([x, y, np.ones_like(x)], axis=1) * width / side, maps)
    spots = op("Reshape", op("Transpose", spots, perm=[0, 3, 2, 1]), [0, 2, -1])
    wanted = op("Sub", spots, 0.5)
    spots = op("Clip", wanted, 0.0, width - 1.0001)
    floor = op("Floor", spots)
    corners = op("Add", op("MatMul", [[1.0, width]], floor), np.array([[0.0], [1], [width], [width + 1]]))
    fraction = op("Sub", spots, floor)
    inside = op("Cast", op("Equal", spots, wanted), to=TensorProto.FLOAT)  # Outside the map, MediaPipe reads zeros.
    shares = op("Concat", op("Sub", inside, op("Mul", inside, fraction)), op("Mul", inside, fraction), axis=1)
    weights = op("Mul", op("Gather", shares, [0, 2, 0, 2], axis=1), op("Gather", shares, [1, 1, 3, 3], axis=1))

    rows = op("Reshape", op("Transpose", features, perm=[0, 2, 3, 1]), [0, -1, channels])
    index = op("Unsqueeze", op("Cast", corners, to=TensorProto.INT64), [3])
    weighted = op("Mul", op("GatherND", rows, index, batch_dims=1), op("Unsqueeze", weights, [3]))
    summed = op("MatMul", np.ones((1, 4)), op("Reshape", weighted, [0, 4, -1]))
    patches = op("Reshape", summed, [0, _PATCH_SIDE, _PATCH_SIDE, 3 * channels])
    return op("Transpose", patches, perm=[0, 3, 1, 2])


def _merge(graph: Graph, coarse: str, refined: str, subsets: list[list[int]]) -> str:
    """Refined points replace the coarse ones, whose depth they keep. An iris takes the depth of its eyelids."""
    op, per_head = graph.op, max(map(len, subsets))
    eyelids = [subset[:16] for subset in subsets[1:]]
    lid_depths = op("Gather", op("Reshape", coarse, [0, -1]), 3 * np.array(eyelids) + 2, axis=1)
    pool = op(
        "Concat",
        op("Reshape", coarse, [0, -1]),
        op("ReduceMean", lid_depths, [2], keepdims=0),
        op("Reshape", refined, [0, -1]),
        axis=1,
    )
    index = np.arange(3 * (_MESH_POINTS + 10)).reshape(-1, 3)
    irises = _MESH_POINTS + np.arange(10).reshape(2, 5)
    index[irises, 2] = 3 * _MESH_POINTS + np.arange(2)[:, None]
    for head, points in enumerate([*subsets, *irises]):
        start = 3 * _MESH_POINTS + 2 + 2 * per_head * head
        index[points, :2] = start + np.arange(2 * len(points)).reshape(-1, 2)
    return op("Gather", pool, index, axis=1)
