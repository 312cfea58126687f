"""Speed on a CUDA device."""
