# Mel-frequency cepstra, with the values of Praat.
kind: mfcc
sample_rate: 16000
coefficients: 24 # beside c0; at most one fewer than there are filters (27 at 16 kHz, 20 at 8 kHz)
window: 0.015 # seconds; the Gaussian window lasts twice as long
hop: 0.005 # seconds
first_filter: 100.0 # mel
filter_spacing: 100.0 # mel
upper_limit: null # mel; null is half the sample rate
paper_columns: false # true drops c0 and gives all the coefficients, even beyond the number of filters
stream_width: 5 # columns that drive one reservoir; null puts them all in one stream
