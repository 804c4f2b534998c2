"""Turns one workload into many runs, and a failing run into a small one."""
