"""The `demo` command: a generated repository on which to try Dormant."""
