"""GATv2's attention as one compiled loop over the arcs, which never stores a message."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from gridlens.grid.compiled import compiler
from gridlens.grid.model import Floats, Ints


class Wiring(NamedTuple):
    """The arcs into row `r` are `first_arc[r]` to `first_arc[r + 1]`, each from its `tail`.

    What an arc's attributes add to the attention is a sum of rows of a table. Its entries are `first_entry[arc]` to
    `first_entry[arc + 1]`, each with its row `term` and a `factor`.
    """

    first_arc: Tensor
    tail: Tensor
    first_entry: Tensor
    term: Tensor
    factor: Tensor


class CompiledAttention(torch.autograd.Function):
    """The sum over each row's arcs of attention times mask times `left`, with its gradients."""

    @staticmethod
    def forward(
        ctx: Any,
        left: Tensor,
        right: Tensor,
        arc_mask: Tensor,
        terms: Tensor,
        att: Tensor,
        convolution: Any,
        wiring: Wiring,
    ) -> Tensor:
        ahead, ctx.back = _kernels(convolution.heads, convolution.out_channels, convolution.negative_slope)
        ctx.arrays = [tensor.detach().contiguous().numpy() for tensor in (left, right, arc_mask, *wiring, terms, att)]
        out, ctx.attention = ahead(*ctx.arrays)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.back(gradient.contiguous().numpy(), ctx.attention, *ctx.arrays, any(ctx.needs_input_grad[3:]))
        wanted = zip(gradients, ctx.needs_input_grad, strict=False)
        return *(torch.from_numpy(array) if needed else None for array, needed in wanted), None, None


@cache
def _kernels(heads: int, width: int, negative_slope: float) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Compiled for one shape: the loops over channels are vectorised only where their length is a constant."""
    zero, one, slope = np.float32(0), np.float32(1), np.float32(negative_slope)
    compiled = compiler(fastmath={"reassoc", "contract", "nsz", "nnan"}, error_model="numpy")

    @compiled
    def ahead(
        left: Floats,
        right: Floats,
        mask: Floats,
        first: Ints,
        tail: Ints,
        first_entry: Ints,
        term: Ints,
        factor: Floats,
        terms: Floats,
        att: Floats,
    ) -> tuple[Floats, Floats]:
        out, attention = np.zeros_like(right), np.empty((first[len(right)], heads), np.float32)
        wide = np.empty(heads * width, np.float32)
        for row in range(len(right)):
            start, stop = first[row], first[row + 1]
            for arc in range(start, stop):
                source = tail[arc]
                for k in range(heads * width):
                    wide[k] = left[source, k] + right[row, k]
                for entry in range(first_entry[arc], first_entry[arc + 1]):
                    times, added = factor[entry], term[entry]
                    for k in range(heads * width):
                        wide[k] += times * terms[added, k]
                for k in range(heads * width):
                    wide[k] = att[k] * max(wide[k], slope * wide[k])
                for head in range(heads):
                    score = zero
                    for k in range(width):
                        score += wide[head * width + k]
                    attention[arc, head] = score
            for head in range(heads):
                top, total = np.float32(-3e38), zero
                for arc in range(start, stop):
                    top = max(top, attention[arc, head])
                for arc in range(start, stop):
                    attention[arc, head] = np.exp(attention[arc, head] - top)
                    total += attention[arc, head]
                for arc in range(start, stop):
                    attention[arc, head] /= total
            for arc in range(start, stop):
                source = tail[arc]
                for head in range(heads):
                    weight = attention[arc, head] * mask[arc]
                    for k in range(width):
                        wide[head * width + k] = weight
                for k in range(heads * width):
                    out[row, k] += wide[k] * left[source, k]
        return out, attention

    @compiled
    def back(
        d_out: Floats,
        attention: Floats,
        left: Floats,
        right: Floats,
        mask: Floats,
        first: Ints,
        tail: Ints,
        first_entry: Ints,
        term: Ints,
        factor: Floats,
        terms: Floats,
        att: Floats,
        for_weights: bool,
    ) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        d_terms, d_att = np.zeros_like(terms if for_weights else terms[:0]), np.zeros_like(att)
        d_left, d_right, d_mask = np.zeros_like(left), np.zeros_like(right), np.zeros_like(mask)
        d_weight, mean = np.empty_like(attention), np.empty(heads, np.float32)
        wide, d_score = np.empty(heads * width, np.float32), np.empty(heads * width, np.float32)
        mixed = np.empty(heads * width, np.float32)
        for row in range(len(right)):
            mean[:] = zero
            for arc in range(first[row], first[row + 1]):
                source = tail[arc]
                for k in range(heads * width):
                    wide[k] = d_out[row, k] * left[source, k]
                for head in range(heads):
                    total = zero
                    for k in range(width):
                        total += wide[head * width + k]
                    d_weight[arc, head] = total * mask[arc]
                    d_mask[arc] += total * attention[arc, head]
                    mean[head] += d_weight[arc, head] * attention[arc, head]
            for arc in range(first[row], first[row + 1]):
                source = tail[arc]
                for head in range(heads):
                    weight = attention[arc, head] * mask[arc]
                    change = attention[arc, head] * (d_weight[arc, head] - mean[head])
                    for k in range(width):
                        wide[head * width + k] = weight
                        d_score[head * width + k] = change
                for k in range(heads * width):
                    mixed[k] = left[source, k] + right[row, k]
                for entry in range(first_entry[arc], first_entry[arc + 1]):
                    times, added = factor[entry], term[entry]
                    for k in range(heads * width):
                        mixed[k] += times * terms[added, k]
                for k in range(heads * width):
                    d_rectified = d_score[k] * (one if mixed[k] > 0 else slope)
                    d_att[k] += d_rectified * mixed[k]
                    d_score[k] = d_rectified * att[k]
                for k in range(heads * width):
                    d_right[row, k] += d_score[k]
                    d_left[source, k] += d_score[k] + wide[k] * d_out[row, k]
                for entry in range(first_entry[arc], first_entry[arc + 1] if for_weights else 0):
                    times, added = factor[entry], term[entry]
                    for k in range(heads * width):
                        d_terms[added, k] += times * d_score[k]
        return d_left, d_right, d_mask, d_terms, d_att

    return ahead, back
