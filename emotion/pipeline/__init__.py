"""From waveforms to probabilities, the same way in training and in prediction."""
