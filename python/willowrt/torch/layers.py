"""Products, convolutions, pools, norms, attention and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from willowrt.torch.translation import Translation, example, expression, fixed, require, table, widened

Sizes = Sequence[Any]


def each_axis(t: Translation, sizes: Sizes) -> list[int]:
    """One number stands for all the spatial axes."""
    return list(map(fixed, sizes)) * (t.result.ndim - 2 if len(sizes) == 1 else 1)


def scaled(t: Translation, tensor: str, factor: Any) -> str:
    return tensor if factor == 1 else t.op("Mul", tensor, t.tensor(factor))


def product(t: Translation, a: Any, b: Any) -> str:
    return t.op("MatMul", t.tensor(a), t.tensor(b))


def biased_product(t: Translation, bias: Any, a: Any, b: Any, beta: Any = 1, alpha: Any = 1) -> str:
    # PyTorch then reads neither factor, so their NaNs do not show.
    require(alpha != 0)
    result = scaled(t, product(t, a, b), alpha)
    return result if beta == 0 else t.op("Add", result, scaled(t, t.tensor(bias), beta))


def convolution(
    t: Translation, x: Any, weight: Any, bias: Any, stride: Sizes, padding: Sizes, dilation: Sizes, *rest: Any
) -> str:
    transposed, output_padding, groups = rest
    operands = [t.tensor(each) for each in (x, weight, bias) if each is not None]
    window = {"strides": each_axis(t, stride), "dilations": each_axis(t, dilation), "pads": 2 * each_axis(t, padding)}
    if transposed:
        return t.op(
            "ConvTranspose", *operands, **window, group=fixed(groups), output_padding=each_axis(t, output_padding)
        )
    return t.op("Conv", *operands, **window, group=fixed(groups))


def pooled(t: Translation, op: str, x: Any, window: Sizes, stride: Sizes, padding: Sizes, **attributes: object) -> str:
    require(t.result.ndim == 4)
    sizes = {"kernel_shape": each_axis(t, window), "strides": each_axis(t, stride or window)}
    return t.op(op, t.tensor(x), **sizes, pads=2 * each_axis(t, padding), **attributes)


def max_pool(
    t: Translation,
    x: Any,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil: bool = False,
) -> list[str]:
    return [pooled(t, "MaxPool", x, window, stride, padding, dilations=each_axis(t, dilation), ceil_mode=ceil)]


def average_pool(
    t: Translation,
    x: Any,
    window: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> str:
    require(divisor is None)
    return pooled(t, "AveragePool", x, window, stride, padding, ceil_mode=ceil, count_include_pad=counts_padding)


def adaptive_pool(t: Translation, x: Any, sizes: Sizes) -> str:
    windows = [
        divmod(fixed(size), max(fixed(count), 1)) for size, count in zip(example(x).shape[-2:], sizes, strict=True)
    ]
    require(all(window > 0 and rest == 0 for window, rest in windows))
    return average_pool(t, x, [window for window, _ in windows])


def affine(t: Translation, weight: Any, bias: Any, shape: Sizes) -> list[str]:
    """Ones and zeros stand in for what is absent."""
    return [
        t.op("Expand", t.tensor(neutral), t.sizes(shape)) if given is None else t.tensor(given)
        for given, neutral in ((weight, 1), (bias, 0))
    ]


def batch_norm(
    t: Translation, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, _: float, eps: float
) -> list[str]:
    operands = (t.tensor(x), *affine(t, weight, bias, example(mean).shape), t.tensor(mean), t.tensor(variance))
    return [t.op("BatchNormalization", *operands, epsilon=float(eps))]


def instance_norm(t: Translation, x: Any, weight: Any, bias: Any, _training: bool, _: float, eps: float) -> list[str]:
    """PyTorch spells it as a batch norm of one item, with no statistics."""
    shape = example(x).shape
    require(expression(shape[0]) == 1 and len(shape) > 2)
    return [t.op("InstanceNormalization", t.tensor(x), *affine(t, weight, bias, shape[1:2]), epsilon=float(eps))]


def layer_norm(t: Translation, x: Any, shape: Sizes, weight: Any, bias: Any, eps: float) -> list[str]:
    # ONNX takes the moments of float64 in float32.
    require(t.result.dtype != torch.float64)
    return [
        t.op("LayerNormalization", t.tensor(x), *affine(t, weight, bias, shape), axis=-len(shape), epsilon=float(eps))
    ]


def group_norm(t: Translation, x: Any, weight: Any, bias: Any, *rest: Any) -> list[str]:
    _batch, channels, _pixels, groups, eps = rest
    operands = (t.tensor(x), *affine(t, weight, bias, [channels]))
    return [t.op("GroupNormalization", *operands, num_groups=fixed(groups), epsilon=float(eps))]


def attention(
    t: Translation,
    q: Any,
    k: Any,
    v: Any,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Any = None,
    scale: Any = None,
) -> list[str]:
    queries, keys = example(q), example(k)
    require(dropout_p == 0 and queries.ndim == 4 and expression(queries.shape[1]) == expression(keys.shape[1]))
    require(not is_causal or attn_mask is None)
    scores = t.op("MatMul", t.tensor(q), t.transpose(t.tensor(k), [0, 1, 3, 2]))
    scores = scaled(t, scores, fixed(queries.shape[3]) ** -0.5 if scale is None else scale)
    if is_causal:
        barred = t.op("Expand", t.tensor(-math.inf), t.sizes([queries.shape[2], keys.shape[2]]))
        scores = t.op("Add", scores, t.op("Trilu", barred, t.constant(1)))
    if attn_mask is None:
        return [t.op("MatMul", t.op("Softmax", scores), t.tensor(v))]
    require(example(attn_mask).is_floating_point())
    mask = t.tensor(attn_mask)
    result = t.op("MatMul", t.op("Softmax", t.op("Add", scores, mask)), t.tensor(v))
    # A query that may see no key gives zeros.
    is_blind = t.op("Equal", t.op("ReduceMax", mask, t.constant([-1])), t.tensor(-math.inf))
    return [t.op("Where", is_blind, t.tensor(0), result)]


def reduction(op: str) -> Callable[..., str]:
    def convert(t: Translation, x: Any, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> str:
        axes = [dim] if isinstance(dim, int) else list(dim or range(example(x).ndim))
        return t.op(op, t.tensor(x), t.constant(axes), keepdims=keepdim)

    return convert


def any_true(t: Translation, x: Any, dim: Any = None, keepdim: bool = False) -> str:
    require(t.result.dtype == torch.bool and dim != [])
    return reduction("ReduceMax")(t, x, dim, keepdim)


def running_sum(t: Translation, x: Any, dim: int, dtype: Any = None) -> str:
    """PyTorch lets a scalar have an axis, which ONNX does not."""
    return t.op("CumSum", t.tensor(x), t.constant(dim)) if t.result.ndim > 0 else t.tensor(x)


def search(op: str) -> Callable[..., str]:
    def convert(t: Translation, x: Any, dim: int | None = None, keepdim: bool = False) -> str:
        values = t.tensor(x, widened(example(x).dtype))
        found = t.op(op, t.reshape(values, [example(x).numel()]) if dim is None else values, axis=dim or 0)
        return t.reshape(found, t.result.shape)

    return convert


CONVERTERS = table(
    {
        "mm bmm": product,
        "addmm baddbmm": biased_product,
        "convolution": convolution,
        "max_pool2d_with_indices": max_pool,
        "avg_pool2d": average_pool,
        "_adaptive_avg_pool2d": adaptive_pool,
        "_native_batch_norm_legit_no_training": batch_norm,
        "_native_batch_norm_legit.no_stats": instance_norm,
        "native_layer_norm": layer_norm,
        "native_group_norm": group_norm,
        "_scaled_dot_product_flash_attention_for_cpu": attention,
        "_softmax": lambda t, x, dim, _: t.op("Softmax", t.tensor(x), axis=dim),
        "_log_softmax": lambda t, x, dim, _: t.op("LogSoftmax", t.tensor(x), axis=dim),
        "mean mean.dim": reduction("ReduceMean"),
        "sum.dim_IntList": reduction("ReduceSum"),
        "amax max": reduction("ReduceMax"),
        "amin min": reduction("ReduceMin"),
        "any any.dim any.dims": any_true,
        "argmax": search("ArgMax"),
        "argmin": search("ArgMin"),
        "cumsum": running_sum,
    }
)
