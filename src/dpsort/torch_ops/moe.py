"""The router as operators. `CALLS` reach them with the public functions' arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from dpsort.moe import balancing, routing
from dpsort.moe.results import ProbsAndMask, ScoresAndMask, WeightsAndIndices
from dpsort.torch_ops import operators
from dpsort.torch_ops.operators import PAIR, index_type

_WEIGHTING = 'str score="softmax", bool normalize=True, float scale=1.0'
_GROUPS = "int? groups=None, int? top_groups=None, int? group_score_k=None"
_ROUTING = f"Tensor logits, int k, Tensor? bias, *, {_WEIGHTING}, {_GROUPS}"
_LOSS = "Tensor scores, Tensor tokens_per_expert, int k, SymInt? total_tokens, *, float coeff=1.0"

_PAIRS = {"route": WeightsAndIndices, "route_dense": ProbsAndMask, "aux_scores": ScoresAndMask}
_PASSED_LAST = {"route": "bias", "route_dense": "bias", "aux_loss": "total_tokens", "aux_loss_backward": "total_tokens"}

_NAMES = ("route", "route_dense", "aux_scores", "aux_loss")


def _call(name: str, *args: Any, **options: Any) -> Any:
    if name in _PASSED_LAST:
        args = (*args, options.pop(_PASSED_LAST[name], None))
    if name == "aux_loss_backward" and not isinstance(args[0], torch.Tensor):
        args = (args[1].new_full((), args[0], dtype=torch.float32), *args[1:])
    result = getattr(torch.ops.dpsort, name)(*args, **options)
    return _PAIRS[name](*result) if name in _PAIRS else result


CALLS: dict[str, Callable[..., Any]] = {
    name + suffix: partial(_call, name + suffix) for name in _NAMES for suffix in ("", "_backward")
}


def _define(function: Any, schema: str, fake: Callable[..., Any]) -> None:
    last = _PASSED_LAST.get(function.__name__)
    operators.define_twin(function, schema, fake, [last] if last else [])


def _fake_route(logits: Any, k: int, _: Any, *, index_dtype: str = "int32", **__: Any) -> tuple[Any, Any]:
    shape = (*logits.shape[:-1], k)
    return logits.new_empty(shape, dtype=torch.float32), logits.new_empty(shape, dtype=index_type(index_dtype))


def _fake_route_dense(logits: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
    return logits.new_empty(logits.shape), logits.new_empty(logits.shape, dtype=torch.bool)


def _fake_aux_scores(logits: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
    return logits.new_empty(logits.shape, dtype=torch.float32), logits.new_empty(logits.shape, dtype=torch.bool)


def _fake_aux_loss(scores: Any, *_: Any, **__: Any) -> Any:
    return scores.new_empty((), dtype=torch.float32)


def _fake_backward(_: Any, primal: Any, *__: Any, **___: Any) -> Any:
    return primal.new_empty(primal.shape)


def _save_choice(ctx: Any, inputs: Any, keyword_only_inputs: dict[str, Any], output: Any) -> None:
    ctx.save_for_backward(inputs[0], output[1])
    ctx.options = {name: keyword_only_inputs[name] for name in ("score", "normalize", "scale")}
    ctx.set_materialize_grads(False)  # Or the choice would get a gradient of zeros, as large as itself.


def _save_logits(ctx: Any, inputs: Any, keyword_only_inputs: dict[str, Any], output: Any) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.options = keyword_only_inputs
    ctx.set_materialize_grads(False)


def _save_counts(ctx: Any, inputs: Any, keyword_only_inputs: dict[str, Any], output: Any) -> None:
    scores, counts, ctx.k, ctx.total_tokens = inputs
    ctx.save_for_backward(counts)
    ctx.shape, ctx.dtype, ctx.options = scores.shape, scores.dtype, keyword_only_inputs


def _logits_gradient(name: str, other_inputs: int) -> Callable[..., tuple[Any, ...]]:
    def backward(ctx: Any, grad: Any, _: Any) -> tuple[Any, ...]:
        operator = getattr(torch.ops.dpsort, f"{name}_backward")
        return None if grad is None else operator(grad, *ctx.saved_tensors, **ctx.options), *[None] * other_inputs

    return backward


def _scores_gradient(ctx: Any, grad: Any) -> tuple[Any, ...]:
    unread_scores = grad.new_empty((), dtype=ctx.dtype).expand(ctx.shape)
    arguments = (grad, unread_scores, *ctx.saved_tensors, ctx.k, ctx.total_tokens)
    return torch.ops.dpsort.aux_loss_backward(*arguments, **ctx.options), None, None, None


def _no_second_gradient(ctx: Any, grad: Any) -> None:
    raise RuntimeError("dpsort.moe has no second derivatives")


def _register() -> None:
    _define(routing.route, f'({_ROUTING}, str index_dtype="int32") -> {PAIR}', _fake_route)
    _define(routing.route_dense, f"({_ROUTING}) -> {PAIR}", _fake_route_dense)
    _define(balancing.aux_scores, f'(Tensor logits, int k, *, str score="softmax") -> {PAIR}', _fake_aux_scores)
    _define(balancing.aux_loss, f"({_LOSS}) -> Tensor", _fake_aux_loss)
    for function, parameters in (
        (routing.route_backward, f"Tensor logits, Tensor indices, *, {_WEIGHTING}"),
        (routing.route_dense_backward, f"Tensor logits, Tensor mask, *, {_WEIGHTING}"),
        (balancing.aux_scores_backward, 'Tensor logits, *, str score="softmax"'),
        (balancing.aux_loss_backward, _LOSS),
    ):
        _define(function, f"(Tensor grad, {parameters}) -> Tensor", _fake_backward)
        operators.define_gradient(function.__name__, _no_second_gradient)
    for name, backward, save in (
        ("route", _logits_gradient("route", 2), _save_choice),
        ("route_dense", _logits_gradient("route_dense", 2), _save_choice),
        ("aux_scores", _logits_gradient("aux_scores", 1), _save_logits),
        ("aux_loss", _scores_gradient, _save_counts),
    ):
        operators.define_gradient(name, backward, save)


_register()
