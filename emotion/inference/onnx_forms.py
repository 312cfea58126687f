"""ONNX forms for the operators that the exporter would translate badly."""

import torch
from torch import Tensor, nn


class OnnxLSTM(nn.Module):
    """One layer and one direction of `nn.LSTM`, from rest, as one ONNX node. Tracing it would fix the length."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.units = lstm.hidden_size
        for name, parameter in lstm.named_parameters():
            self.register_parameter(name, parameter)

    def forward(self, inputs: Tensor, state: None = None) -> tuple[Tensor, None]:
        batch, time, _ = inputs.shape
        biases = torch.cat([_onnx_rows(self.bias_ih_l0), _onnx_rows(self.bias_hh_l0)], dim=1)
        outputs = torch.onnx.ops.symbolic(
            "LSTM",
            (inputs.transpose(0, 1), _onnx_rows(self.weight_ih_l0), _onnx_rows(self.weight_hh_l0), biases),
            {"hidden_size": self.units},
            dtype=torch.float32,
            shape=(time, 1, batch, self.units),
        )
        return outputs.squeeze(1).transpose(0, 1), None


def replace_lstms(module: nn.Module) -> None:
    for name, child in list(module.named_modules()):
        if isinstance(child, nn.LSTM):
            module.set_submodule(name, OnnxLSTM(child))


def _onnx_rows(rows: Tensor) -> Tensor:
    input_gate, forget_gate, cell, output_gate = rows.chunk(4)
    return torch.cat([input_gate, output_gate, forget_gate, cell])[None]
