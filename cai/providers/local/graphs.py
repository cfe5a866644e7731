"""The parts of a Llama network as ONNX Runtime sessions that multiply in 8-bit integers.

Plain 8-bit inference garbles words, because a few activations are hundreds of times larger than the
rest and use up the whole range. So both sides of each product are first turned by the same Hadamard
rotation, which leaves the product as it is and spreads those peaks over their neighbours. Each
token has a scale of its own, so its result does not depend on what is read along with it.
"""

import math
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

ROTATION_WIDTH = 128
ROWS_AT_ONCE = 512
MOST_THREADS = 8
ZERO = 128
"""Both sides are unsigned: the signed kernel overflows on processors without VNNI."""

Weights = Callable[[str], torch.Tensor]


def layer_session(config: Any, weight: Weights) -> Any:
    """One decoder layer: `hidden` to `output`, extending `keys` and `values` in place."""
    graph = _Graph(config.rms_norm_eps)
    packed = torch.cat([weight(f"self_attn.{part}_proj") for part in "qkv"])
    projected = graph.linear(graph.norm("hidden", weight("input_layernorm")), packed)
    batch = graph.op("Unsqueeze", projected, np.array([0]))
    graph.nodes.append(
        helper.make_node(
            "GroupQueryAttention",
            [batch, "", "", "keys", "values", "last", "length", "cos", "sin"],
            ["attended", "new_keys", "new_values"],
            domain="com.microsoft",
            num_heads=config.num_attention_heads,
            kv_num_heads=config.num_key_value_heads,
            do_rotary=1,
        )
    )
    attended = graph.op("Squeeze", "attended", np.array([0]))
    hidden = graph.op("Add", "hidden", graph.linear(attended, weight("self_attn.o_proj")))
    normed = graph.norm(hidden, weight("post_attention_layernorm"))
    gate, up = (graph.linear(normed, weight(f"mlp.{part}_proj")) for part in ("gate", "up"))
    active = graph.op("Mul", graph.op("Mul", gate, graph.op("Sigmoid", gate)), up)
    output = graph.op("Add", hidden, graph.linear(active, weight("mlp.down_proj")))
    inputs = dict.fromkeys(["hidden", "keys", "values", "cos", "sin"], TensorProto.FLOAT)
    inputs |= dict.fromkeys(["last", "length"], TensorProto.INT32)
    return graph.session(inputs, output, "new_keys", "new_values")


def head_session(config: Any, norm: torch.Tensor, vocabulary: torch.Tensor) -> Any:
    """The last layer's `hidden` to a score for each token."""
    graph = _Graph(config.rms_norm_eps)
    # What all tokens have in common shifts every score alike, and would only cost precision.
    vocabulary = vocabulary.float()
    scores = graph.linear(graph.norm("hidden", norm), vocabulary - vocabulary.mean(0))
    return graph.session({"hidden": TensorProto.FLOAT}, scores)


class _Graph:
    def __init__(self, epsilon: float) -> None:
        self.nodes: list[Any] = []
        self._constants: list[Any] = []
        self._epsilon = epsilon

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, whose inputs are names or constant arrays, and name its output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def norm(self, rows: str, gain: torch.Tensor) -> str:
        return self.op("RMSNormalization", rows, gain.float().numpy(), axis=-1, epsilon=self._epsilon)

    def linear(self, rows: str, weight: torch.Tensor) -> str:
        inputs = weight.shape[1]
        rotation = _hadamard(math.gcd(inputs, ROTATION_WIDTH))
        levels, steps = _quantised(weight, rotation)
        blocks = self.op("Reshape", rows, np.array([-1, len(rotation)]))
        rows = self.op("Reshape", self.op("MatMul", blocks, rotation.numpy()), np.array([-1, inputs]))
        peak = self.op("ReduceMax", self.op("Abs", rows), np.array([1]))
        step = self.op("Div", self.op("Max", peak, np.float32(1e-12)), np.float32(127))
        rows = self.op("QuantizeLinear", self.op("Div", rows, step), np.float32(1), np.uint8(ZERO))
        sums = self.op("MatMulInteger", rows, levels.numpy(), np.uint8(ZERO), np.uint8(ZERO))
        scaled = self.op("Mul", self.op("Cast", sums, to=TensorProto.FLOAT), steps.numpy())
        return self.op("Mul", scaled, step)

    def session(self, inputs: dict[str, int], output: str, *more_outputs: str) -> Any:
        self.nodes.append(helper.make_node("Identity", [output], ["output"]))
        declare = helper.make_tensor_value_info
        graph = helper.make_graph(
            self.nodes,
            "part",
            [declare(name, kind, None) for name, kind in inputs.items()],
            [declare(name, TensorProto.FLOAT, None) for name in ("output", *more_outputs)],
            self._constants,
        )
        operators = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=11, opset_imports=operators)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(os.cpu_count() or 1, MOST_THREADS)
        # Each layer has its own threads and memory: idle ones must not spin or hoard.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        # A session made from bytes would keep them, doubling the model's memory.
        with TemporaryDirectory() as folder:
            path = Path(folder, "part.onnx")
            path.write_bytes(model.SerializeToString())
            return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _quantised(weight: torch.Tensor, rotation: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotated weights as bytes, a column for each output, and each column's step."""
    levels, steps = [], []
    for part in weight.split(ROWS_AT_ONCE):
        blocks = part.float().reshape(len(part), -1, len(rotation)).permute(1, 2, 0)
        turned = (rotation @ blocks).reshape(-1, len(part))
        steps.append(torch.maximum(turned.amax(0), -turned.amin(0)).clamp(min=1e-12) / 127)
        levels.append(turned.div_(steps[-1]).add_(ZERO + 0.5).to(torch.uint8))
    return torch.cat(levels, 1), torch.cat(steps)


def _hadamard(width: int) -> torch.Tensor:
    matrix = torch.ones(1, 1, dtype=torch.float32)
    while len(matrix) < width:
        matrix = torch.kron(matrix.new_tensor([[1, 1], [1, -1]]), matrix)
    return matrix / math.sqrt(width)
