"""The speed of front ends, kernels and models on the CPU, each beside a peer."""
