import json
import socket
import sys

import pytest
from cli_support import A, B, S, Shell, assert_holds

from acspgemm import cli, progress
from acspgemm.cli import cluster
from acspgemm.cli.verification import IDENTICAL

distributed = pytest.importorskip("dask.distributed")


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    return Shell(tmp_path, monkeypatch, capsys)


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as local:
        yield local.scheduler_address


def test_a_pruned_chain_on_a_cluster(shell, address):
    line = f"multiply S.mtx A.mtx B.mtx --threshold 1 --verify -o C.mtx --scheduler {address}"
    steps = json.loads(shell.succeeds(f"{line} --json"))["steps"]
    full = (S @ A).sorted_indices() @ B
    assert_holds("C.mtx", full.multiply(full > 1))
    assert [(step["device"], step["verified"]) for step in steps] == [("cluster", IDENTICAL)] * 2
    assert steps[0]["products"] == ((S != 0).astype(int) @ (A != 0)).sum()


def test_a_mask_and_progress_on_a_cluster(shell, address, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli.main(f"multiply S.mtx --mask S.mtx -o C.mtx --scheduler {address}".split()) == 0
    out, err = capsys.readouterr()
    assert_holds("C.mtx", (S @ S).multiply(S != 0))
    assert f"on the cluster ({address})" in out and "multiplying" in err


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_fails_before_any_reading(shell, monkeypatch, listening):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listening:
            deaf.listen()
        address = "tcp://{}:{}".format(*deaf.getsockname())
        error = shell.fails(f"multiply missing.mtx --scheduler {address}")
    assert f"cannot reach a Dask scheduler at {address}" in error


def test_an_empty_address(shell):
    assert "needs an address" in shell.fails("multiply S.mtx --scheduler=", 2)


def test_without_dask(shell, address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "acspgemm[dask]" in shell.fails(f"multiply S.mtx --scheduler {address}")
