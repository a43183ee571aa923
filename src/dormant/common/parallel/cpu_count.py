"""Count the CPUs that this process may use.

joblib has a similar function, but importing it loads numpy, which a cached `plan` does not need.
"""

import os
import sys
from math import ceil
from pathlib import Path

# A container sees its own control group mounted at this path.
CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


def count_available_cpus(cgroup_directory: Path = CGROUP_DIRECTORY) -> int:
    """Return the number of CPUs, at least 1, that the CPU affinity and the container allow.

    A fractional quota is rounded up, so a container that is limited to 1.5 CPUs has 2.
    """
    cpu_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = _read_cpu_quota(cgroup_directory)
    return min(cpu_count, ceil(quota)) if quota else cpu_count


def _read_cpu_quota(cgroup_directory: Path) -> float | None:
    """Return the CPU bandwidth limit of the control group in CPUs, or None if it has no limit."""
    # cgroup v2 has "QUOTA PERIOD" in one file, and v1 has a file for each value.
    for file_names in ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        try:
            text = " ".join((cgroup_directory / name).read_text() for name in file_names)
            quota_microseconds, period_microseconds = text.split()
        except (OSError, ValueError):
            continue
        if not quota_microseconds.isdigit():  # No limit is "max" in v2, and "-1" in v1.
            return None
        return int(quota_microseconds) / int(period_microseconds)
    return None
