"""The arrays that describe a bank of reservoirs."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from emotion.kernels.jit import compiled

POWER_STEPS = 1024
#: The ways in which frames can be weighted at once. Unit u pools with the weights of view u mod VIEWS.
VIEWS = 4


class Weights(NamedTuple):
    """One row of each tensor for each reservoir. With x a frame and h the state, unit u receives

        biases[u] + Σⱼ inputs[j, u]·x[columns[j]] + Σₖ diagonals[k, u]·h[(u + offsets[k]) mod units].

    The recurrent matrix is thus a few wrapped diagonals, and its product with the state reads consecutive numbers.
    """

    #: [reservoirs, width], filled up with -1 where a reservoir reads fewer columns.
    columns: Tensor
    #: [reservoirs, width, units], zero where the column is -1.
    inputs: Tensor
    #: [reservoirs, links]
    offsets: Tensor
    #: [reservoirs, links, units]
    diagonals: Tensor
    #: [reservoirs, units]
    biases: Tensor
    #: [reservoirs, units], the state before the first frame.
    starts: Tensor
    #: [reservoirs]
    leak_rates: Tensor
    #: [reservoirs], true for those that read a sequence from its end.
    backward: Tensor


@compiled()
def spectral_radius_of(offsets: np.ndarray, diagonals: np.ndarray) -> float:
    """The rate at which a vector grows under one recurrent matrix, once the leading eigenvalues dominate.

    That is the spectral radius to a few parts in a thousand. Unlike an eigenvalue solver, it costs in proportion to the
    connections, and its last bit does not depend on the number of threads.
    """
    links, units = diagonals.shape
    twice = np.ones(2 * units)
    product = np.empty(units)
    growth = 0.0
    for step in range(POWER_STEPS):
        for unit in range(units):
            product[unit] = 0.0
        for link in range(links):
            sources = twice[offsets[link] :]
            for unit in range(units):
                product[unit] += diagonals[link, unit] * sources[unit]
        energy = 0.0
        for unit in range(units):
            energy += product[unit] * product[unit]
        shrink = 1 / np.sqrt(energy)
        for unit in range(units):
            twice[unit] = twice[units + unit] = product[unit] * shrink
        if step >= POWER_STEPS // 2:
            growth -= np.log(shrink)
    return np.exp(growth / (POWER_STEPS // 2))
