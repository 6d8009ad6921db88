"""The router's functions as `torch.ops.dpsort.*`, with fake kernels and gradients. Imported on first need."""

from collections.abc import Callable
from typing import Any

import torch

from dpsort import dtypes
from dpsort.calls import execute
from dpsort.moe import balancing, routing
from dpsort.moe.results import ProbsAndMask, ScoresAndMask, WeightsAndIndices

# The operators take the functions' own keywords, but for the bias: a tensor can't be keyword-only.
_WEIGHTING = 'str score="softmax", bool normalize=True, float scale=1.0'
_GROUPS = "int? groups=None, int? top_groups=None, int? group_score_k=None"
_ROUTING = f"Tensor logits, int k, Tensor? bias, *, {_WEIGHTING}, {_GROUPS}"
_LOSS = "Tensor scores, Tensor tokens_per_expert, int k, SymInt? total_tokens, *, float coeff=1.0"
_PAIR = "(Tensor, Tensor)"

_PAIRS = {"route": WeightsAndIndices, "route_dense": ProbsAndMask, "aux_scores": ScoresAndMask}
_PASSED_LAST = {"route": "bias", "route_dense": "bias", "aux_loss": "total_tokens", "aux_loss_backward": "total_tokens"}

_library = torch.library.Library("dpsort", "FRAGMENT")


def call_operator(
    name: str, is_recorded: bool, *args: Any, out: Any = None, workspace: Any = None, **options: Any
) -> Any:
    """Calls the operator with a public function's arguments. Scratch comes from PyTorch, so `workspace` goes unused."""
    if is_recorded and out is not None:
        raise ValueError("out can't be given when the input requires gradients; leave it out, or use torch.no_grad()")
    if name in _PASSED_LAST:
        args = (*args, options.pop(_PASSED_LAST[name], None))
    if "index_dtype" in options:
        options["index_dtype"] = _index_type_name(options["index_dtype"])
    if name == "aux_loss_backward" and not isinstance(args[0], torch.Tensor):
        args = (args[1].new_full((), args[0], dtype=torch.float32), *args[1:])

    result = getattr(torch.ops.dpsort, name)(*args, **options)
    if name not in _PAIRS:
        return result if out is None else out.copy_(result)
    return _PAIRS[name](*result) if out is None else _PAIRS[name](out[0].copy_(result[0]), out[1].copy_(result[1]))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _index_type_name(spelling: object) -> str:
    dtype = dtypes.parse(spelling)
    return dtype.name if dtype else repr(spelling)


def _define(function: Any, schema: str, fake: Callable[..., Any]) -> None:
    name = function.__name__

    def run(*args: Any, **options: Any) -> Any:
        if name in _PASSED_LAST:
            args, options[_PASSED_LAST[name]] = args[:-1], args[-1]
        result = execute(function.describe(*args, **options))
        return tuple(result) if name in _PAIRS else result

    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"dpsort::{name}", fake, lib=_library)


def _fake_route(logits: Any, k: int, _: Any, *, index_dtype: str = "int32", **__: Any) -> tuple[Any, Any]:
    shape, index_type = (*logits.shape[:-1], k), torch.int64 if index_dtype == "int64" else torch.int32
    return logits.new_empty(shape, dtype=torch.float32), logits.new_empty(shape, dtype=index_type)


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
    _define(routing.route, f'({_ROUTING}, str index_dtype="int32") -> {_PAIR}', _fake_route)
    _define(routing.route_dense, f"({_ROUTING}) -> {_PAIR}", _fake_route_dense)
    _define(balancing.aux_scores, f'(Tensor logits, int k, *, str score="softmax") -> {_PAIR}', _fake_aux_scores)
    _define(balancing.aux_loss, f"({_LOSS}) -> Tensor", _fake_aux_loss)
    for function, parameters in (
        (routing.route_backward, f"Tensor logits, Tensor indices, *, {_WEIGHTING}"),
        (routing.route_dense_backward, f"Tensor logits, Tensor mask, *, {_WEIGHTING}"),
        (balancing.aux_scores_backward, 'Tensor logits, *, str score="softmax"'),
        (balancing.aux_loss_backward, _LOSS),
    ):
        _define(function, f"(Tensor grad, {parameters}) -> Tensor", _fake_backward)
        torch.library.register_autograd(f"dpsort::{function.__name__}", _no_second_gradient, lib=_library)
    for name, backward, save in (
        ("route", _logits_gradient("route", 2), _save_choice),
        ("route_dense", _logits_gradient("route_dense", 2), _save_choice),
        ("aux_scores", _logits_gradient("aux_scores", 1), _save_logits),
        ("aux_loss", _scores_gradient, _save_counts),
    ):
        torch.library.register_autograd(f"dpsort::{name}", backward, setup_context=save, lib=_library)


_register()
