"""The checks: each is a list of workloads and a way to explore them."""
