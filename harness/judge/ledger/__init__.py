"""Judges a ledger's answers. `decide` shows how the parts fit together."""
