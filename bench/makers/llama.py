"""A trained model of Llama's kind at 4 bits, spelled in ONNX Runtime's ops as such models are published."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from bench.makers.language import cache_names

MICROSOFT = "com.microsoft"
BLOCK_SIZE = 32
#: What MatMulNBits takes for the zero point of 4-bit weights that have none.
ZERO_POINT = 8


def _quantize(weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The bytes and scales of a matrix of outputs × inputs. The largest weight of each block is kept exactly."""
    blocks = weights.reshape(len(weights), -1, BLOCK_SIZE)
    largest = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2, keepdims=True), axis=2)
    scales = np.where(largest == 0, 1, largest / -ZERO_POINT)
    codes = np.clip(np.rint(blocks / scales) + ZERO_POINT, 0, 15).astype(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, scales.reshape(-1)


class _Writer:
    """Collects the nodes and initializers. Each method returns the names of its results."""

    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[Any]]) -> None:
        self.config, self.weights = config, weights
        self.head_size: int = config["hidden_size"] // config["num_attention_heads"]
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, TensorProto] = {}

    def constant(self, name: str, values: Any) -> str:
        self.initializers[name] = onnx.numpy_helper.from_array(np.asarray(values), name)
        return name

    def weight(self, module: str) -> str:
        return self.constant(f"{module}.weight", self.weights[f"{module}.weight"])

    def node(self, op: str, name: str, inputs: list[str], *more_outputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name, *more_outputs], name, **attributes))
        return name

    def linear(self, module: str, x: str) -> str:
        weights = self.weights[f"{module}.weight"]
        codes, scales = _quantize(weights)
        inputs = [x, self.constant(f"{module}.weight_Q4", codes), self.constant(f"{module}.weight_scales", scales)]
        sizes = dict(zip("NK", weights.shape, strict=True))
        return self.node("MatMulNBits", module, inputs, domain=MICROSOFT, bits=4, block_size=BLOCK_SIZE, **sizes)

    def norm(self, module: str, x: str, skip: str | None) -> tuple[str, str]:
        """The norm of x + skip, and that sum."""
        scale, epsilon = self.weight(module), self.config["rms_norm_eps"]
        if skip is None:
            return self.node("SimplifiedLayerNormalization", module, [x, scale], axis=-1, epsilon=epsilon), x
        op, total = "SkipSimplifiedLayerNormalization", f"{module}.sum"
        return self.node(op, module, [x, skip, scale], "", "", total, domain=MICROSOFT, epsilon=epsilon), total

    def lengths(self) -> list[str]:
        """The last position of each sequence, and the longest length."""
        one = self.constant("ones", [1])
        last = self.node("Sub", "last", [self.node("ReduceSum", "counts", ["attention_mask", one]), one])
        shape = self.node("Shape", "mask_shape", ["attention_mask"])
        total = self.node("Gather", "total", [shape, self.constant("one", 1)])
        return [self.node("Cast", f"{name}.int32", [name], to=TensorProto.INT32) for name in (last, total)]

    def rotations(self) -> list[str]:
        frequencies = float(self.config["rope_theta"]) ** (-np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(self.config["max_position_embeddings"]), frequencies)
        return [self.constant(f"{wave.__name__}_cache", wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def attention(self, layer: int, x: str, lengths: list[str], rotations: list[str]) -> str:
        module = f"model.layers.{layer}.self_attn"
        q, k, v = (self.linear(f"{module}.{role}_proj", x) for role in "qkv")
        # OpenVINO refuses the op unless `interleaved` is given, though 0 is its default.
        q, k = (
            self.node(
                "RotaryEmbedding",
                f"{name}.rotated",
                [name, "position_ids", *rotations],
                domain=MICROSOFT,
                interleaved=0,
            )
            for name in (q, k)
        )
        pasts, presents = (cache_names(prefix, layer + 1)[-2:] for prefix in ("past_key_values", "present"))
        heads = {"num_heads": self.config["num_attention_heads"], "kv_num_heads": self.config["num_key_value_heads"]}
        inputs = [q, k, v, *pasts, *lengths]
        mixed = self.node("GroupQueryAttention", module, inputs, *presents, domain=MICROSOFT, **heads)
        return self.linear(f"{module}.o_proj", mixed)

    def feed_forward(self, module: str, x: str) -> str:
        gate, up = self.linear(f"{module}.gate_proj", x), self.linear(f"{module}.up_proj", x)
        silu = self.node("Mul", f"{module}.silu", [gate, self.node("Sigmoid", f"{module}.sigmoid", [gate])])
        return self.linear(f"{module}.down_proj", self.node("Mul", f"{module}.gated", [silu, up]))

    def decoder(self) -> None:
        """The last product shares the table of embeddings, so it stays in float32."""
        table, lengths, rotations = self.weight("model.embed_tokens"), self.lengths(), self.rotations()
        x, skip = self.node("Gather", "embedded", [table, "input_ids"]), None
        for layer in range(self.config["num_hidden_layers"]):
            module = f"model.layers.{layer}"
            normed, x = self.norm(f"{module}.input_layernorm", x, skip)
            mixed = self.attention(layer, normed, lengths, rotations)
            normed, x = self.norm(f"{module}.post_attention_layernorm", x, mixed)
            skip = self.feed_forward(f"{module}.mlp", normed)
        normed, _ = self.norm("model.norm", x, skip)
        self.node("MatMul", "logits", [normed, self.node("Transpose", "lm_head", [table], perm=[1, 0])])

    def model(self) -> onnx.ModelProto:
        def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            shape = ["batch", self.config["num_key_value_heads"], length, self.head_size]
            names = cache_names(prefix, self.config["num_hidden_layers"])
            return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

        self.decoder()
        lengths = {"input_ids": "sequence", "attention_mask": "total", "position_ids": "sequence"}
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", n]) for name, n in lengths.items()]
        inputs += caches("past_key_values", "past")
        shape = ["batch", "sequence", self.config["vocab_size"]]
        outputs = [helper.make_tensor_value_info("logits", TensorProto.FLOAT, shape), *caches("present", "total")]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, list(self.initializers.values()))
        opsets = [helper.make_opsetid("", 14), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def four_bit_llama(name: str, path: Path) -> None:
    import huggingface_hub
    import safetensors.torch

    config = json.loads(Path(huggingface_hub.hf_hub_download(name, "config.json")).read_text())
    stored = safetensors.torch.load_file(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    onnx.save(_Writer(config, {key: tensor.float().numpy() for key, tensor in stored.items()}).model(), path)
