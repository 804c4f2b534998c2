"""Races and kills a budget ledger in real processes, and judges what happened."""
