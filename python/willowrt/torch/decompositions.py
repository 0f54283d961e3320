"""Spells PyTorch's fused layers in plainer ops. Returning NotImplemented keeps a use whole, for PyTorch to run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from willowrt.torch.translation import table


def encoder_layer(x: Any, width: int, heads: int, *rest: Any, mask: Any = None, mask_type: Any = None) -> Any:
    """The fast path of `nn.TransformerEncoderLayer`."""
    merged, projection, up, down = rest[0:2], rest[2:4], rest[11:13], rest[13:15]
    uses_gelu, norm_first, eps, w1, b1, w2, b2 = rest[4:11]
    if x.is_nested or any(each is not None for each in (mask, *rest[15:16])):
        return NotImplemented

    def attend(y: Any) -> Any:
        parts = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in functional.linear(y, *merged).chunk(3, -1))
        attended = functional.scaled_dot_product_attention(*parts)
        return functional.linear(attended.transpose(1, 2).flatten(2), *projection)

    def feed_forward(y: Any) -> Any:
        return functional.linear((functional.gelu if uses_gelu else functional.relu)(functional.linear(y, *up)), *down)

    layers: list[tuple[Callable[[Any], Any], Any, Any]] = [(attend, w1, b1), (feed_forward, w2, b2)]
    for layer, weight, bias in layers:
        norm = partial(functional.layer_norm, normalized_shape=[width], weight=weight, bias=bias, eps=eps)
        x = x + layer(norm(x)) if norm_first else norm(x + layer(x))
    return x


def variance(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    if x.dtype not in (torch.float32, torch.float64) or x.numel() == 0 or x.ndim == 0:
        return NotImplemented
    squares = (x - x.mean(dim, keepdim=True)).square().sum(dim, keepdim=keepdim)
    return squares / torch.sym_max(x.numel() // squares.numel() - (1 if correction is None else correction), 0)


DECOMPOSITIONS = table({"_transformer_encoder_layer_fwd": encoder_layer, "var.correction": variance})
