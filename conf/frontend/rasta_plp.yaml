# RASTA-PLP cepstra, with the values of rastamat.
kind: rasta_plp
sample_rate: 16000
order: 20 # gives order + 1 columns; at most 20 at 16 kHz and 16 at 8 kHz
rasta: true # false gives plain PLP
stream_width: 4 # columns that drive one reservoir; null puts them all in one stream
