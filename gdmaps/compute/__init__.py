"""Threads, devices, and the kernels that differ between CPU and GPU."""
