"""The recurrent network that learns by gradients."""

from emotion.models.lstm.model import LSTM

__all__ = ["LSTM"]
