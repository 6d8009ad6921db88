"""Reads a call from the command line, such as `top_k(float32[1:256, 70688], 2048, sorted=False)`. Nothing is run."""

import ast
from typing import Any, NamedTuple

from dpsort.arrays.spec import ArraySpec
from dpsort.ops.operation import OPERATIONS, Operation


class WrittenCall(NamedTuple):
    operation: Operation
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def read_call(text: str, device: Any) -> WrittenCall:
    try:
        call = ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    name = ast.unparse(call.func).rpartition(".")[2] if isinstance(call, ast.Call) else ""
    if not isinstance(call, ast.Call) or name not in OPERATIONS:
        raise ValueError(f"it must be a call of one of {', '.join(OPERATIONS)}")

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Subscript(value=ast.Name(dtype), slice=sizes):
                shape = tuple(map(value, sizes.elts if isinstance(sizes, ast.Tuple) else [sizes]))
                return ArraySpec(shape, dtype, device)
            case ast.Slice(lower=ast.expr() as first, upper=ast.expr() as last, step=None):
                return range(value(first), value(last) + 1)
            case ast.Call(func=ast.Name("range"), args=bounds, keywords=[]):
                return range(*map(value, bounds))
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.Constant() | ast.UnaryOp():
                return ast.literal_eval(node)
        raise ValueError(f"{ast.unparse(node)} is no array such as float32[8, 1:1000], range or constant")

    return WrittenCall(
        OPERATIONS[name], tuple(map(value, call.args)), {str(each.arg): value(each.value) for each in call.keywords}
    )
