"""The live trackers: `interface.TrackerService`, and one module for each implementation."""
