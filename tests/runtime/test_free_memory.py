"""Available memory accounts for a container's cgroup limit."""

from types import SimpleNamespace

import pytest
from synthetic import make_dataset

from optiboost import OptimalBoostClassifier, Tree
from optiboost.runtime import free_memory

HOST_BYTES = 1 << 40


@pytest.fixture
def write_cgroup_files(tmp_path, monkeypatch):
    monkeypatch.setattr(free_memory, "_PROC_CGROUP_PATH", tmp_path / "memberships")
    monkeypatch.setattr(free_memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(free_memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=HOST_BYTES))

    def write_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write_files


def make_cgroup_v1_files(directory, limit):
    return {
        f"memory/{directory}/memory.limit_in_bytes": limit,
        f"memory/{directory}/memory.usage_in_bytes": 700,
        f"memory/{directory}/memory.stat": "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100",
    }


def make_cgroup_v2_files(directory, limit, high="max"):
    return {
        f"{directory}/memory.max": limit,
        f"{directory}/memory.high": high,
        f"{directory}/memory.current": 700,
        f"{directory}/memory.stat": "anon 400\ninactive_file 200\nactive_file 100",
    }


CASES = {
    "not Linux": ({}, HOST_BYTES),
    "version 2": ({"memberships": "0::/"} | make_cgroup_v2_files(".", 1000), 600),
    "version 2, no limit": ({"memberships": "0::/"} | make_cgroup_v2_files(".", "max"), HOST_BYTES),
    "version 2, throttled": ({"memberships": "0::/"} | make_cgroup_v2_files(".", 1000, high=900), 500),
    "a job's limit": (
        {"memberships": "0::/job/step"} | make_cgroup_v2_files("job", 1000) | make_cgroup_v2_files("job/step", "max"),
        600,
    ),
    "version 1": ({"memberships": "5:cpu:/other\n4:memory:/job\n0::/"} | make_cgroup_v1_files("job", 1000), 600),
    "version 1, mounted as the root": ({"memberships": "4:memory:/docker/abc"} | make_cgroup_v1_files(".", 1000), 600),
    "version 1, no limit": ({"memberships": "4:memory:/"} | make_cgroup_v1_files(".", 2**63 - 4096), HOST_BYTES),
    "over the limit": ({"memberships": "0::/"} | make_cgroup_v2_files(".", 300), 0),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_available_memory_respects_cgroup_limits(write_cgroup_files, files, expected):
    write_cgroup_files(files)
    assert free_memory.get_available_memory() == expected


def test_fit_exceeding_container_memory_is_rejected(write_cgroup_files):
    write_cgroup_files({"memberships": "0::/"} | make_cgroup_v2_files(".", 1 << 26))
    with pytest.raises(ValueError, match=r"0\.1 GiB is free"):
        OptimalBoostClassifier(Tree(1), n_estimators=1).fit(*make_dataset(20_000, n_classes=500))
