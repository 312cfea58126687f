"""The parts of the front ends that run a pretrained encoder: `whisper` and `huggingface`."""
