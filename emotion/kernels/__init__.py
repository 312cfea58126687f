"""The time loops, each with one body for the CPU and, where it pays, one for CUDA."""
