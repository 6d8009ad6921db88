"""Where kernels sample a row, for inputs that are built to mislead them.

Each function mirrors a kernel's. A test of events fails if they part, since such an input then misleads nothing.
"""

import numpy as np

RUN = 8


def _jitter(strata):
    return (strata**2 + 1) * 0x9E3779B1 % 2**32


def _runs_from(firsts):
    return (firsts[:, None] * RUN + np.arange(RUN)).ravel()


def places_for_a_guess(length, size):
    """SamplePlaces of sycl/core/sample.hpp."""
    strata = np.arange(size // RUN)
    return _runs_from(length // RUN * ((strata * 2**32 + _jitter(strata)) // len(strata)) >> 32)


def places_for_a_quick_guess(length, sets, set_size):
    """QuickGuess of sycl/select/quick_guess.hpp, with four threads for each set."""
    strata, runs = np.arange(sets * set_size // RUN), length // sets // set_size
    return _runs_from(strata * (length // RUN) // len(strata) + (_jitter(strata) * runs >> 32))


def places_for_bands(size, stride):
    """GuessBands of sycl/statistics/bands.hpp."""
    slots = np.arange(size)
    return slots * stride + (_jitter(slots) * stride >> 32)
