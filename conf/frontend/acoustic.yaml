# Prosody, spectral shape and spectral change, as narrow streams.
kind: acoustic
sample_rate: 16000
