"""Seeded experiments. Each module's `run_experiment` returns `Results`."""
