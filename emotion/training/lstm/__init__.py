"""Gradient training, which only the LSTM needs."""
