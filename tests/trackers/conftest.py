"""Make the mock server fixtures available to the tracker tests."""

from tests.trackers.servers import retry_delays, serve  # noqa: F401
