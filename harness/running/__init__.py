"""Makes one run: from a scenario and its choices to a history."""
