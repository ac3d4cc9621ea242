"""A `Review` of a pool file, run through a sheet: its settings, log, summary and export."""
