"""Seeded random graphs that mix the CPU's kernels with views, so that each meets every layout and odd size."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CHANNELS = (1, 2, 3, 4, 7, 16, 24, 33, 64, 70)
#: Keeps the reference evaluator quick.
MOST_ELEMENTS = 60_000


class RandomGraph:
    """Every value has four axes. With `dynamic`, the model leaves the sizes of its input open."""

    def __init__(self, seed, dynamic):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.shapes, self.declared, self.feed = [], [], {}, {}, {}
        shape = (self.pick(1, 1, 2, 3), self.pick(*CHANNELS), self.pick(1, 2, 7, 12, 17), self.pick(1, 3, 8, 13, 20))
        self.shapes[self.fed(self.normal(shape))] = shape
        if dynamic:
            self.declared["in0"] = ["n", shape[1], "h", "w"]
        makers = [getattr(self, name) for name in dir(self) if name.startswith("add_")] + [self.add_conv] * 5
        for _ in range(self.random.integers(2, 12)):
            values = list(self.shapes)
            x = values[-1] if self.chance(0.75) else self.pick(*values)
            result, shape = self.pick(*makers)(x, self.shapes[x])
            if math.prod(shape) <= MOST_ELEMENTS:
                self.shapes[result] = tuple(int(size) for size in shape)

    def model(self):
        values = list(self.shapes)
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in self.declared.items()
        ]
        outputs = [
            helper.make_empty_tensor_value_info(name) for name in values if name == values[-1] or self.chance(0.1)
        ]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def normal(self, shape, scale=1.0):
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def fed(self, array):
        name = f"in{len(self.feed)}"
        self.feed[name], self.declared[name] = np.asarray(array), list(array.shape)
        return name

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, shape, scale=1.0):
        return (self.fed if self.chance(0.2) else self.constant)(self.normal(shape, scale))

    def node(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def like(self, shape):
        """A value that broadcasts to the shape: an earlier one if there is one."""
        earlier = [
            name for name, own in self.shapes.items() if all(a in (1, b) for a, b in zip(own, shape, strict=True))
        ]
        if earlier and self.chance(0.7):
            return self.pick(*earlier)
        return self.weight([size if self.chance(0.5) else 1 for size in shape][self.pick(0, 0, 1, 3) :])

    def window(self, sizes, most_taps):
        taps = [self.pick(*most_taps)] * 2 if self.chance(0.7) else [self.pick(*most_taps) for _ in sizes]
        plain = self.chance(0.6)
        strides = [1 if plain else self.pick(1, 2, 3) for _ in sizes]
        dilations = [1 if plain else self.pick(1, 1, 2) for _ in sizes]
        pads, outputs = [[], []], []
        for size, count, stride, dilation in zip(sizes, taps, strides, dilations, strict=True):
            reach = (count - 1) * dilation + 1
            before = self.pick(0, count // 2)
            after = max(self.pick(0, count // 2), reach - size - before)
            pads[0].append(before)
            pads[1].append(after)
            outputs.append((size + before + after - reach) // stride + 1)
        return {"kernel_shape": taps, "strides": strides, "dilations": dilations, "pads": pads[0] + pads[1]}, outputs

    def add_conv(self, x, shape):
        groups = self.pick(1, 1, 1, shape[1], math.gcd(shape[1], 4))
        filters = self.pick(*CHANNELS) if groups == 1 else groups * self.pick(1, 1, 1, 2, 5)
        attributes, outputs = self.window(shape[2:], (1, 1, 3, 3, 3, 5, 7, 2))
        kernel = [filters, shape[1] // groups, *attributes["kernel_shape"]]
        weights = self.weight(kernel, math.prod(kernel[1:]) ** -0.5)
        y = self.node("Conv", x, weights, self.weight([filters]), group=groups, **attributes)
        return y, (shape[0], filters, *outputs)

    def add_pool(self, x, shape):
        attributes, outputs = self.window(shape[2:], (1, 2, 3))
        if max(attributes["dilations"]) > 1 or max(attributes["pads"]) >= min(attributes["kernel_shape"]):
            return self.node("GlobalAveragePool", x), (*shape[:2], 1, 1)
        op, extra = self.pick(("MaxPool", {}), ("AveragePool", {"count_include_pad": self.pick(0, 1)}))
        return self.node(op, x, **attributes, **extra), (*shape[:2], *outputs)

    def add_unary(self, x, shape):
        return self.node(
            self.pick("Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "Abs", "Gelu", "LeakyRelu"), x
        ), shape

    def add_binary(self, x, shape):
        operands = [x, self.like(shape)][:: self.pick(1, -1)]
        return self.node(self.pick("Add", "Add", "Add", "Sub", "Mul", "Max"), *operands), shape

    def add_selection(self, x, shape):
        # The two sides meet where the condition turns, so rounding cannot make a jump.
        other = self.like(shape)
        return self.node("Where", self.node("Less", x, other), other, x), shape

    def add_transpose(self, x, shape):
        order = self.random.permutation(4).tolist()
        return self.node("Transpose", x, perm=order), [shape[axis] for axis in order]

    def add_reshape(self, x, shape):
        n, c, h, w = shape
        if c % 2 == 0 and self.chance(0.5):
            halves = self.node("Reshape", x, self.constant([n, 2, c // 2, h, w]))
            x = self.node("Transpose", halves, perm=self.pick([0, 2, 1, 3, 4], [0, 2, 3, 1, 4], [0, 2, 3, 4, 1]))
        new = self.pick((n, c, h, w), (n, c, 1, h * w), (n * c, 1, h, w), (n, c * h, w, 1), (n, w, h, c))
        return self.node("Reshape", x, self.constant(new)), new

    def add_slice(self, x, shape):
        axis, step = self.pick(0, 1, 1, 2, 3), self.pick(1, 1, 2, -1)
        start, end = int(self.random.integers(shape[axis])), 2**60 * step
        y = self.node("Slice", x, *(self.constant([number]) for number in (start, end, axis, step)))
        return y, (*shape[:axis], len(range(shape[axis])[start:end:step]), *shape[axis + 1 :])

    def add_concat(self, x, shape):
        axis = self.pick(0, 1, 1, 1, 2, 3)
        fitting = [
            name for name, own in self.shapes.items() if np.array_equal(np.delete(own, axis), np.delete(shape, axis))
        ]
        parts = [self.pick(*fitting), x, self.pick(*fitting)][self.pick(0, 1) :]
        size = sum(self.shapes[part][axis] for part in parts)
        return self.node("Concat", *parts, axis=axis), (*shape[:axis], size, *shape[axis + 1 :])

    def add_pad(self, x, shape):
        pads = [
            0 if axis % 4 < 2 and self.chance(0.9) else min(self.pick(0, 1, 2), shape[axis % 4] - 1)
            for axis in range(8)
        ]
        mode = self.pick("constant", "reflect", "reflect", "edge", "wrap")
        y = self.node("Pad", x, self.constant(pads), self.constant(np.float32(self.pick(0, 1.5))), mode=mode)
        return y, [size + pads[axis] + pads[axis + 4] for axis, size in enumerate(shape)]

    def add_resize(self, x, shape):
        scales = [1, 1, self.pick(1, 2, 2, 3, 1.5), self.pick(1, 2, 2, 1.5)]
        mode, coordinates, rounding = self.pick(
            ("nearest", "asymmetric", "floor"),
            ("nearest", "half_pixel", "round_prefer_floor"),
            ("linear", "half_pixel", "floor"),
        )
        attributes = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        y = self.node("Resize", x, "", self.constant(np.float32(scales)), **attributes)
        return y, [int(size * scale) for size, scale in zip(shape, scales, strict=True)]

    def add_product(self, x, shape):
        columns = self.pick(*CHANNELS)
        batch = [size if self.chance(0.7) else 1 for size in shape[:2]][self.pick(0, 1, 2, 2, 2) :]
        y = self.node("MatMul", x, self.weight([*batch, shape[3], columns], shape[3] ** -0.5))
        return self.node("Add", y, self.weight([columns])) if self.chance(0.5) else y, (*shape[:3], columns)

    def add_attention(self, x, shape):
        keys, values = (self.pick(*(name for name, own in self.shapes.items() if own == shape)) for _ in range(2))
        scores = self.node("MatMul", self.node("Tanh", x), self.node("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = self.node("Mul", scores, self.constant(np.float32(1 / shape[3])))
        if self.chance(0.5):
            scores = self.node("Add", scores, self.like((*shape[:3], shape[2])))
        return self.node("MatMul", self.node("Softmax", scores), values), shape

    def add_softmax(self, x, shape):
        return self.node(self.pick("Softmax", "LogSoftmax"), x, axis=self.pick(0, 1, 2, 3)), shape

    def add_reduction(self, x, shape):
        axes = [axis for axis in range(4) if self.chance(0.4)] or [3]
        y = self.node(self.pick("ReduceMean", "ReduceMax", "ReduceMin"), x, self.constant(axes))
        return y, [1 if axis in axes else size for axis, size in enumerate(shape)]

    def add_norm(self, x, shape):
        # A wide epsilon keeps a nearly constant group from magnifying its rounding errors.
        if self.chance(0.5):
            axis = self.pick(1, 2, 3, 3)
            scale, bias = self.weight(shape[axis:]), self.weight(shape[self.pick(axis, 3) :])
            return self.node("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.1), shape
        operands = [x, self.weight(shape[1:2]), self.weight(shape[1:2])]
        if self.chance(0.5):
            return self.node("InstanceNormalization", *operands, epsilon=0.1), shape
        variance = self.constant(np.abs(self.normal(shape[1:2])))
        return self.node("BatchNormalization", *operands, self.weight(shape[1:2]), variance, epsilon=0.1), shape

    def add_gather(self, x, shape):
        axis, count = self.pick(0, 1, 2, 3), self.pick(1, 5)
        indices = self.constant(self.random.integers(-shape[axis], shape[axis], count))
        return self.node("Gather", x, indices, axis=axis), (*shape[:axis], count, *shape[axis + 1 :])
