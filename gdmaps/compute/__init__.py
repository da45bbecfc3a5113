"""Threads, devices, and the routines that differ between CPU and GPU."""
