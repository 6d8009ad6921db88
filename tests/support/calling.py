"""Calls a function the way that shows stray and missing writes."""

import numpy as np

import dpsort
from tests.support.reference import assert_same_bits


def call_guarded(place, function, arguments, models, **options):
    """Calls into junk outputs like `models`, with a junk workspace, all between guard bands; returns the outputs.

    NumPy arrays among the arguments and options go to `place`, and must come back unchanged.
    """
    everything = (*arguments, *options.values())
    leaves = (leaf for each in everything for leaf in (each if isinstance(each, tuple) else [each]))
    given = [each for each in leaves if isinstance(each, np.ndarray)]
    for array in given:
        place = place.having(array.dtype)
    copies = {id(array): place.put(array) for array in given}

    def placed(each):
        return tuple(map(placed, each)) if isinstance(each, tuple) else copies.get(id(each), each)

    arguments, options = list(map(placed, arguments)), {name: placed(each) for name, each in options.items()}

    outputs = [place.junk(model.shape, model.dtype) for model in models]
    options["out"] = outputs[0].array if len(outputs) == 1 else tuple(each.array for each in outputs)
    workspace = place.junk(dpsort.explain(function, *arguments, **options).scratch_bytes, np.uint8)
    function(*arguments, **options, workspace=workspace.array)

    workspace.read()
    for array in given:
        assert_same_bits(place.get(copies[id(array)]), array)
    return [each.read() for each in outputs]
