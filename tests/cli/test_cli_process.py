"""The command as a process: its imports, pipes, terminals and signals."""

import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.sparse as sp
from cli_support import COMMAND, ENVIRONMENT, S, Shell, assert_holds, run_process

import acspgemm
from acspgemm import cli, progress

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    return Shell(tmp_path, monkeypatch, capsys)


def imported_by(line):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    return set(re.findall(r"\| +(\w+)", done.stderr))


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "argparse" in modules
    assert not modules & {"numpy", "scipy", "cupy", "matplotlib", "tqdm"}


def test_a_small_product_does_not_import_cuda(shell):
    modules = imported_by("multiply S.mtx")
    assert "scipy" in modules and "cupy" not in modules


@pytest.mark.parametrize("name", cli._COMMANDS)
def test_the_examples_in_help_parse(name, capsys):
    with pytest.raises(SystemExit):
        cli.main([name, "--help"])
    examples = re.findall(r"^  acspgemm (\S+(?: \S+)*)", capsys.readouterr().out, re.MULTILINE)
    assert examples
    for example in examples:
        assert cli._parse(example.split()).run is cli._COMMANDS[name].run


def test_standard_input_and_output(shell):
    done = run_process("multiply - -o - --json", input=Path("S.mtx").read_bytes(), check=True)
    assert_holds(io.BytesIO(done.stdout), S @ S)
    assert json.loads(done.stderr)["entries"] == (S @ S).nnz


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(shell, monkeypatch, capsys, terminal):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert cli.main(["multiply", "S.mtx", "--top-k", "2", "-o", "C.mtx"]) == 0
    err = capsys.readouterr().err
    labels = "reading S.mtx", "multiplying", "writing C.mtx"
    assert all(label in err for label in labels) if terminal else err == ""


def test_short_work_flashes_no_bar(shell, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 3600)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shell.succeeds("multiply S.mtx --top-k 2 -o C.mtx")
    acspgemm.matmul(S, S, top_k=2, progress=True)
    assert "multiplying" in shell.capture.readouterr().err


@linux_only
def test_a_closed_pipe_ends_quietly(shell):
    reader, writer = os.pipe()
    os.close(reader)
    done = run_process("multiply S.mtx -o -", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@linux_only
def test_a_full_disk_behind_standard_output(shell):
    with open("/dev/full", "wb") as full:
        done = run_process("multiply S.mtx -o -", stdout=full)
    assert (done.returncode, done.stderr) == (1, b"acspgemm: No space left on device\n")


@linux_only
def test_a_full_device_is_named(shell):
    assert shell.fails("multiply S.mtx -o /dev/full").startswith("acspgemm: /dev/full: No space")


@linux_only
@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_closed_stream_does_not_stop_the_work(shell, descriptor):
    done = run_process("multiply S.mtx -o C.mtx", preexec_fn=lambda: os.close(descriptor))
    assert (done.returncode, done.stderr) == (0, b"")
    assert_holds("C.mtx", S @ S)


@linux_only
def test_a_name_that_is_not_utf_8(shell):
    name = os.fsdecode(b"\xe9.mtx")
    os.rename("S.mtx", name)
    assert ".mtx: 30 x 30" in shell.succeeds(f"multiply {name}")
    pytest.importorskip("matplotlib")
    shell.succeeds(f"spy {name} -o S.png")


def start(line, **options):
    return subprocess.Popen(
        [*COMMAND, *line.split()],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )


def assert_stops_on_ctrl_c(process):
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == b"acspgemm: interrupted\n"
    assert process.returncode == 130


@linux_only
def test_ctrl_c_while_reading(shell):
    process = start("multiply -", stdin=subprocess.PIPE)
    process.stdin.write(b"%%MatrixMarket matrix coordinate real general\n1 1 9999999\n")
    process.stdin.write(b"1 1 0.5\n" * 1_000_000)
    assert_stops_on_ctrl_c(process)


@linux_only
def test_ctrl_c_while_writing_leaves_the_old_file(shell):
    sp.save_npz("L.npz", sp.random_array((3000, 3000), density=0.004, rng=0))
    Path("C.mtx.bz2").write_text("old")
    before = sorted(os.listdir())
    process = start("multiply L.npz -o C.mtx.bz2")
    while sorted(os.listdir()) == before:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.02)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.05)
    assert_stops_on_ctrl_c(process)
    assert (sorted(os.listdir()), Path("C.mtx.bz2").read_text()) == (before, "old")


@linux_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_file_behind_a_descriptor_is_appended_to(shell, name):
    Path("log").write_bytes(b"earlier\n")
    with open("log", "ab") as log:
        done = run_process(f"multiply S.mtx -o {name}", stdout=log)
    assert done.returncode == 0 and b"written to" in done.stderr
    earlier, matrix = Path("log").read_bytes().split(b"\n", 1)
    assert earlier == b"earlier"
    Path("C.mtx").write_bytes(matrix)
    assert_holds("C.mtx", S @ S)


def test_a_name_of_another_format_is_refused_before_reading(shell):
    assert "C.mtx.xz: this format cannot be written" in shell.fails("multiply no.mtx -o C.mtx.xz")
