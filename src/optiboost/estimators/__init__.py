"""The scikit-learn classes: validation and presets, and no mathematics."""
