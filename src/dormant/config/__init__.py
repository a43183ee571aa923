"""What users configure: settings, shared keyword arguments and label corrections."""
