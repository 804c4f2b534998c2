"""Sees each storage system call of a worker before it happens."""
