"""The reservoir as a plain loop over dense matrices, in double precision."""

import numpy as np
import torch


def recurrent_matrix(offsets, diagonals):
    units = diagonals.shape[1]
    matrix, unit = np.zeros((units, units)), np.arange(units)
    for offset, diagonal in zip(offsets.tolist(), diagonals.tolist(), strict=True):
        matrix[unit, (unit + offset) % units] += diagonal
    return matrix


def plain_code(sequence, reservoir, washout, last):
    columns, inputs, offsets, diagonals, bias, state, leak_rate, backward = reservoir
    recurrent = recurrent_matrix(offsets, diagonals)
    sequence = sequence[::-1] if backward else sequence
    drives = sequence[:, columns[columns >= 0]] @ inputs[columns >= 0].astype(float) + bias
    states = []
    for drive in [*drives[:washout], *drives]:
        state = (1 - float(leak_rate)) * state + float(leak_rate) * np.tanh(drive + recurrent @ state)
        states.append(state)
    states = np.array(states[-len(sequence) :])
    return states[-1] if last else np.concatenate([states.mean(0), states.std(0)])


def plain_codes(features, frames, weights, washout=0, last=False):
    reservoirs = list(zip(*(tensor.cpu().numpy() for tensor in weights), strict=True))
    sequences = [item[:length].double().cpu().numpy() for item, length in zip(features, frames, strict=True)]
    codes = [[plain_code(sequence, reservoir, washout, last) for reservoir in reservoirs] for sequence in sequences]
    return torch.tensor(np.array(codes), dtype=torch.float32, device=features.device)
