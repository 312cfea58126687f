"""The cochlear paper's equations, written out."""

import torch

#: The settings that make the LSTM the paper's network.
PAPER = {
    "kind": "lstm",
    "averaging": 0,
    "stacking": 1,
    "projection": 0,
    "units": 5,
    "pooling": "answers",
    "cell": "paper",
    "dropout": 0,
}


def squash(values):
    return 4 * torch.sigmoid(values) - 2


def respond(model, frame, output, content):
    """The scores of one frame, and the new outputs and cell contents."""
    lstm = model.forwards[0].lstm
    nets = lstm.weight_ih_l0 @ frame + lstm.weight_hh_l0 @ output + lstm.bias_ih_l0
    input_gate, forget_gate, candidate, output_gate = nets.chunk(4)
    content = torch.sigmoid(3 * forget_gate) * content + torch.sigmoid(3 * input_gate) * squash(candidate)
    output = torch.sigmoid(3 * output_gate) * squash(content)
    return model.output.weight @ output + model.output.bias, output, content
