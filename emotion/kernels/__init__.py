"""The time loops, each with an implementation for the CPU and, where it pays, one for CUDA."""
