"""Turns what the checks found into a verdict, and into text for people and CI servers."""
