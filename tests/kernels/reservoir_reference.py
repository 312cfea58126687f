"""The reservoir as a plain loop over dense matrices, in double precision."""

import numpy as np
import torch


def recurrent_matrix(offsets, diagonals):
    units = diagonals.shape[1]
    matrix, unit = np.zeros((units, units)), np.arange(units)
    for offset, diagonal in zip(offsets.tolist(), diagonals.tolist(), strict=True):
        matrix[unit, (unit + offset) % units] += diagonal
    return matrix


def plain_embedding(sequence, views, reservoir, washout, last):
    columns, inputs, offsets, diagonals, bias, state, leak_rate, backward = reservoir
    recurrent = recurrent_matrix(offsets, diagonals)
    sequence, views = (sequence[::-1], views[::-1]) if backward else (sequence, views)
    drives = sequence[:, columns[columns >= 0]] @ inputs[columns >= 0].astype(float) + bias
    states = []
    for drive in [*drives[:washout], *drives]:
        state = (1 - float(leak_rate)) * state + float(leak_rate) * np.tanh(drive + recurrent @ state)
        states.append(state)
    states = np.array(states[-len(sequence) :])
    emphasis = views[:, np.arange(len(state)) % views.shape[1]]
    mean = np.average(states, 0, emphasis)
    return states[-1] if last else np.concatenate([mean, np.average((states - mean) ** 2, 0, emphasis) ** 0.5])


def plain_embeddings(features, frames, weights, washout=0, last=False, views=None):
    reservoirs = list(zip(*(tensor.cpu().numpy() for tensor in weights), strict=True))
    views = torch.ones_like(features[..., :1]) if views is None else views
    items = [
        [tensor[item, :length].double().cpu().numpy() for tensor in (features, views)]
        for item, length in enumerate(frames)
    ]
    embeddings = [[plain_embedding(*item, reservoir, washout, last) for reservoir in reservoirs] for item in items]
    return torch.tensor(np.array(embeddings), dtype=torch.float32, device=features.device)
