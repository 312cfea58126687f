# Lyon's passive ear, with the values of Slaney's Auditory Toolbox.
kind: lyon
sample_rate: 16000 # gives 86 channels; 8000 gives 64
hop: 0.005 # seconds between frames
ear_quality: 8.0 # a channel's frequency over its bandwidth, well above 1 kHz
channel_step: 0.25 # bandwidths between neighbouring channels
smoothing: 3.0 # time constant of the output's low-pass filter, in hops
agc: true # the four coupled stages of gain control
differ: true # subtract neighbouring channels, which sharpens their tuning
bands: 8 # models see the level, contrast and flux of this many bands; null gives them every channel's level
