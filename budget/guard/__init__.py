"""The wrapper for paid calls: reserve, claim, call once, and reconcile. `budget` exports its names."""
