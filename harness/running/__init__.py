"""Plays one scenario on workers and records its history."""
