"""How gradients pass through an operation. Each front end carries these rules out in its own library's terms."""

from typing import Any, NamedTuple

from dpsort.engine.definition import Arguments


class Reordering(NamedTuple):
    """The first results are items of `inputs`, taken at indices along `axis`. An index of -1 takes nothing."""

    inputs: tuple[str, ...]
    indexed: Any = None
    """An operation with the same options that gives those indices, after the first input's items or alone."""
    padded_by: tuple[str, ...] = ()
    """The arrays that can make an index -1, if they are given."""

    def indexed_arguments(self, arguments: Arguments) -> Arguments:
        """It takes the first of `inputs` as its own first argument."""
        own = {each.name: arguments.get(each.name, each.default) for each in self.indexed.parameters}
        own[self.indexed.positional[0]] = arguments[self.inputs[0]]
        return own


class Adjoint(NamedTuple):
    """`backward` takes the first result's gradient as `grad`, and gives that of the one input."""

    inputs: tuple[str]
    backward: Any
    choice: str = ""
    """Its parameter for the second result. The others get the arguments of the same names."""
    reads_input: bool = True
    """If not, only the input's shape and dtype matter, so it needn't be kept."""

    def backward_arguments(self, arguments: Arguments, grad: Any, choice: Any) -> Arguments:
        known = {**arguments, "grad": grad, self.choice: choice, "out": None, "workspace": None}
        return {each.name: known.get(each.name, each.default) for each in self.backward.parameters}


class Refused(NamedTuple):
    """For a gradient's own operation, where passing nothing on would make a second derivative silently wrong."""

    inputs: tuple[str, ...]


Gradient = Reordering | Adjoint | Refused
