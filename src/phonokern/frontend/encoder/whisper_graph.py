"""Builds an ONNX graph of the first layers of a Whisper encoder from its safetensors weights.

The published graphs take 30 s of audio and give the last layer. This one takes any length up to
that, and gives the layers asked for.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from phonokern.core.types import Array

_HEAD_WIDTH = 64  # in every size of Whisper
_MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's fused operators
# Seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, which would overflow.
_LARGEST_WEIGHT = 63


def whisper_graph(weights: Sequence[Path], layers: Sequence[int], quantised: bool) -> bytes:
    """Build the graph.

    Parameters
    ----------
    weights : sequence of Path
        The safetensors files of a Whisper checkpoint, as transformers saves them.
    layers : sequence of int
        The layers to give, in rising order. Layer n is the state after n transformer blocks.
    quantised : bool
        Whether the blocks multiply in 8-bit integers, which is about twice as fast.

    Returns
    -------
    bytes
        A model from `mel`, of shape (1, bands, frames), to `states`, of shape
        (1, frames / 2, layers * width). Each layer has mean 0 and variance 1 in each frame.
    """
    with ExitStack() as stack:
        shards = [stack.enter_context(safe_open(path, framework="np")) for path in weights]
        builder = _GraphBuilder(shards, quantised)
        state, taps = builder.embedding(), []
        for layer in range(layers[-1] + 1):
            state = builder.block(state, f"layers.{layer - 1}") if layer else state
            if layer in layers:
                taps.append(builder.normalised(state))
        return builder.model(taps)


class _GraphBuilder:
    def __init__(self, shards: list[Any], quantised: bool) -> None:
        self._shard_of = {name: shard for shard in shards for name in shard.keys()}  # noqa: SIM118
        self._quantised = quantised
        first = next(name for name in self._shard_of if name.endswith("encoder.conv1.weight"))
        self._prefix = first.removesuffix("conv1.weight")
        self._width, self._bands, _ = self._shard_of[first].get_slice(first).get_shape()
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def embedding(self) -> str:
        state = "mel"
        for name, stride in (("conv1", 1), ("conv2", 2)):
            filters = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
            state = self._node("Conv", state, *filters, pads=[1, 1], strides=[stride])
            state = self._node("Gelu", state, domain=_MICROSOFT)
        state = self._node("Transpose", state, perm=[0, 2, 1])
        length, table = self._node("Shape", state, start=1, end=2), "embed_positions.weight"
        positions = self._node("Slice", self._weight(table), np.zeros(1, np.int64), length)
        return self._node("Add", state, positions)

    def block(self, state: str, name: str) -> str:
        attention = f"{name}.self_attn"
        parts = [self._linear(f"{attention}.{letter}_proj") for letter in "qkv"]
        matrix, bias = (np.concatenate(own, axis=-1) for own in zip(*parts, strict=True))
        joined = self._after_norm(state, f"{attention}_layer_norm", matrix, bias)
        split = [f"{joined}.{letter}" for letter in "qkv"]
        self._nodes.append(helper.make_node("Split", [joined], split, axis=2))
        heads = self._width // _HEAD_WIDTH
        mixed = self._node("MultiHeadAttention", *split, domain=_MICROSOFT, num_heads=heads)
        state = self._node(
            "Add", state, self._affine(mixed, *self._linear(f"{attention}.out_proj"))
        )
        hidden = self._after_norm(state, f"{name}.final_layer_norm", *self._linear(f"{name}.fc1"))
        hidden = self._node("Gelu", hidden, domain=_MICROSOFT)
        return self._node("Add", state, self._affine_by_frame(hidden, *self._linear(f"{name}.fc2")))

    def normalised(self, state: str) -> str:
        return self._node("LayerNormalization", state, np.ones(self._width, np.float32))

    def model(self, taps: list[str]) -> bytes:
        self._nodes.append(helper.make_node("Concat", taps, ["states"], axis=2))
        mel = helper.make_tensor_value_info("mel", TensorProto.FLOAT, [1, self._bands, "frames"])
        states = helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, None, None])
        graph = helper.make_graph(self._nodes, "whisper", [mel], [states], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=8)
        return bytes(model.SerializeToString())

    def _after_norm(self, state: str, norm: str, matrix: Array, bias: Array) -> str:
        gain, shift = self._weight(f"{norm}.weight"), self._weight(f"{norm}.bias")
        return self._affine(self._node("LayerNormalization", state, gain, shift), matrix, bias)

    def _affine(self, rows: str, matrix: Array, bias: Array) -> str:
        if not self._quantised:
            return self._node("Add", self._node("MatMul", rows, matrix), bias)
        scales = np.abs(matrix).max(axis=0).clip(1e-12) / np.float32(_LARGEST_WEIGHT)
        integers = np.rint(matrix / scales).astype(np.int8)
        operands = rows, integers, scales, "", bias
        return self._node("DynamicQuantizeMatMul", *operands, domain=_MICROSOFT)

    def _affine_by_frame(self, rows: str, matrix: Array, bias: Array) -> str:
        """A few frames have huge activations, which would set the 8-bit scale for all of them."""
        if not self._quantised:
            return self._affine(rows, matrix, bias)
        peaks = self._node("Add", self._node("ReduceMax", rows, axes=[2]), np.ones(1, np.float32))
        product = self._affine(self._node("Div", rows, peaks), matrix, np.zeros_like(bias))
        return self._node("Add", self._node("Mul", product, peaks), bias)

    def _linear(self, name: str) -> tuple[Array, Array]:
        matrix = self._weight(f"{name}.weight").T
        if name.endswith("k_proj"):  # the keys have no bias
            return matrix, np.zeros(matrix.shape[1], np.float32)
        return matrix, self._weight(f"{name}.bias")

    def _weight(self, name: str) -> Array:
        name = self._prefix + name
        return np.asarray(self._shard_of[name].get_tensor(name), np.float32)

    def _node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output
