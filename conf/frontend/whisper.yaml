# The middle layers of a Whisper encoder.
kind: whisper
name: openai/whisper-small  # a name on the Hugging Face hub, or a folder with config.json and model.safetensors
revision: null              # a branch, tag or commit on the hub; null: the latest
layers: null                # counted from 1; null: from a quarter to two thirds of the way up
precision: float32          # or bfloat16, which is faster on hardware that has it
trainable_layers: 0         # training tunes the top N of the layers that run; all: every layer and the convolutions
