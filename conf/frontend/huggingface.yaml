# The middle layers of a wav2vec2, HuBERT, WavLM or w2v-BERT encoder. Needs the huggingface extra.
kind: huggingface
name: facebook/w2v-bert-2.0 # a name on the Hugging Face hub, or a folder that transformers saved
revision: null              # a branch, tag or commit on the hub; null: the latest
layers: null                # counted from 1; null: from a quarter to two thirds of the way up
precision: float32          # or bfloat16, which is faster on hardware that has it
trainable_layers: 0         # training tunes the top N of the layers that run; all: every layer and the convolutions
