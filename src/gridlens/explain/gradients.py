"""The explainers that follow a gradient: that of the log odds of the network's answer, for the rows and the arcs."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gridlens.explain.forward import FieldNetwork, Rectifier
from gridlens.explain.masks import Masks

INTEGRATION_STEPS = 50


def gradient(
    run: FieldNetwork, x: Tensor, *, scale: float = 1.0, relu: Rectifier = torch.relu, differentiable: bool = False
) -> Masks:
    """At `scale` times the input and the messages. Fields are disjoint, so one backward pass serves them all."""
    with torch.enable_grad():
        inputs = (scale * x).requires_grad_(), x.new_full(run.fields.edge.shape, scale).requires_grad_()
        logits = run(*inputs, relu)
        sign = 2.0 * (logits >= 0 if scale == 1 else run.flagged) - 1
        return Masks(*torch.autograd.grad(logits, inputs, sign, create_graph=differentiable))


def saliency(run: FieldNetwork, seed: int) -> Masks:
    """Simonyan, Vedaldi and Zisserman (2014)."""
    return Masks(*map(torch.abs, gradient(run, run.fields.x)))


def input_x_gradient(run: FieldNetwork, seed: int) -> Masks:
    """Shrikumar, Greenside, Shcherbina and Kundaje (2016)."""
    rows, arcs = gradient(run, x := run.fields.x)
    return Masks(rows * x, arcs)


def integrated_gradients(run: FieldNetwork, seed: int, steps: int = INTEGRATION_STEPS) -> Masks:
    """Sundararajan, Taly and Yan (2017), from no evidence and no messages, by Gauss-Legendre quadrature."""
    x = run.fields.x
    total = Masks(torch.zeros_like(x), x.new_zeros(len(run.fields.edge)))
    for point, weight in zip(*_quadrature(steps), strict=True):
        for integral, part in zip(total, gradient(run, x, scale=(1 + point) / 2), strict=True):
            integral.add_(part, alpha=weight / 2)
    return Masks(total.rows * x, total.arcs)


def deconvolution(run: FieldNetwork, seed: int) -> Masks:
    """Zeiler and Fergus (2014): each ReLU passes back the positive gradients, whatever its input was."""
    return gradient(run, run.fields.x, relu=_BackwardRelu.apply)


def guided_backprop(run: FieldNetwork, seed: int) -> Masks:
    """Springenberg, Dosovitskiy, Brox and Riedmiller (2015): the positive gradients, where the input was positive."""
    return gradient(run, run.fields.x, relu=lambda x: _BackwardRelu.apply(torch.relu(x)))


class _BackwardRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return torch.relu(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.relu(gradient)


@cache
def _quadrature(steps: int) -> list[list[float]]:
    return np.array(np.polynomial.legendre.leggauss(steps)).tolist()
