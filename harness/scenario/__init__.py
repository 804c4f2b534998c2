"""Scenario files and golden files."""
