"""The CPU count respects the process's affinity and its container's quota."""

import os
import subprocess
import sys

import pytest

from dormant.common.parallel import batches
from dormant.common.parallel.cpu_count import count_available_cpus

AFFINITY_CPU_COUNT = 16


def create_v1_files(quota):
    return {"cpu/cpu.cfs_quota_us": f"{quota}\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("cgroup_files", "expected_count"),
    [
        ({}, AFFINITY_CPU_COUNT),
        ({"cpu.max": "max 100000\n"}, AFFINITY_CPU_COUNT),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "5000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, AFFINITY_CPU_COUNT),
        (create_v1_files(-1), AFFINITY_CPU_COUNT),
        (create_v1_files(300000), 3),
        ({"cpu.max": "", **create_v1_files(300000)}, 3),
    ],
)
def test_cpu_count_is_the_minimum_of_affinity_and_cgroup_quota(
    tmp_path, monkeypatch, cgroup_files, expected_count
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(AFFINITY_CPU_COUNT)))
    (tmp_path / "cpu").mkdir()
    for name, content in cgroup_files.items():
        (tmp_path / name).write_text(content)
    assert count_available_cpus(tmp_path) == expected_count


@pytest.mark.parametrize(
    ("cpu_count", "dormant_cores", "expected_count"),
    [(3, "", 3), (64, "", batches.MAX_WORKERS), (3, "12", 12), (3, "0", 1)],
)
def test_worker_count_is_capped_unless_dormant_cores_is_set(
    monkeypatch, cpu_count, dormant_cores, expected_count
):
    monkeypatch.setattr(batches, "count_available_cpus", lambda: cpu_count)
    monkeypatch.setenv("DORMANT_CORES", dormant_cores)
    assert batches.get_worker_count() == expected_count


def test_counting_workers_imports_neither_joblib_nor_numpy():
    program = """
import sys
from dormant.common.parallel.batches import get_worker_count
get_worker_count()
print(sorted({"joblib", "numpy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
