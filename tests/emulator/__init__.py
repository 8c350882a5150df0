"""A device that runs the shipped kernels on the CPU."""

import ctypes
import hashlib
import itertools
import mmap
import os
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

from acspgemm.device import sources
from acspgemm.device.base import STATUS_BYTES, Device
from acspgemm.device.layouts import cuda
from acspgemm.tuning import DEFAULT

_HEADER = Path(__file__).with_name("cuda_emulator.h")
_SCHEDULER = Path(__file__).with_name("scheduler.cpp")
_FLAGS = ["-std=c++17", "-Og", "-fPIC", "-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing"]
_FLAGS += ["-fcf-protection=none", "-mpopcnt", "-fvisibility=hidden", "-w", "-D__CUDA_ARCH__=900"]
_ENTRY = """
extern "C" __attribute__((visibility("default")))
bool run_{0}(const void* argument, int blocks, int threads, int shared_bytes, int seed) {{
  return emulator::launch({0}, argument, blocks, threads, shared_bytes, seed);
}}
"""
_BUILDS = Path(__file__).parents[2] / "build" / "emulator"
_libc = ctypes.CDLL(None)
_one_launch_at_a_time = threading.Lock()


def _build(name, command):
    """Run a compiler once for each name, even when several processes ask."""
    path = _BUILDS / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_BUILDS) as folder:
            draft = Path(folder, "draft")
            done = subprocess.run([*command, "-o", draft], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            draft.replace(path)
    return path


def _digest(*parts):
    inputs = _HEADER.read_text(), _SCHEDULER.read_text(), _FLAGS, parts
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


@cache
def _compiler():
    """The command, with the parts that every library shares already compiled."""
    command = [os.environ.get("CXX", "g++"), *_FLAGS]
    header = _build(f"{_digest()}.h.gch", [*command, "-x", "c++-header", _HEADER])
    scheduler = _build(f"{_digest()}.o", [*command, "-O2", "-c", _SCHEDULER])
    # Linking each library with the C++ runtime would take a fifth of its build time.
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    return [*command, "-nodefaultlibs", "-include", header.with_suffix(""), scheduler]


@cache
def _library(file, options):
    kernels = re.findall(r"(\w+)\(\s*const __grid_constant__", sources.texts()[file])
    text = f'#include "{file}"\n' + "".join(map(_ENTRY.format, kernels))
    name = f"{Path(file).stem}-{_digest(sources.needed_by(file), options, text)}.so"
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as main:
        main.write(text)
        main.flush()
        command = [*_compiler(), "-shared", f"-I{sources.FOLDER}", *options, main.name]
        return ctypes.CDLL(str(_build(name, command)))


@cache
def _entry(kernel, variant, tuning):
    options = sources.definitions(kernel.file, f"{kernel.variant} {variant}", tuning)
    entry = getattr(_library(kernel.file, options), f"run_{kernel.name}")
    entry.restype = ctypes.c_bool
    return entry


class Emulator(Device):
    """Memory starts as garbage, and ends at a page that cannot be touched."""

    name = "emulator"
    xp = np
    processors = 2

    def __init__(self, tuning=DEFAULT, shared_bytes=228 << 10, seed=1):
        self.tuning, self.shared_bytes = tuning, shared_bytes
        self.launches = 0
        self._seeds = itertools.count(seed * 1_000_003)
        self._status = self.allocate(2 * STATUS_BYTES, np.dtype(np.uint8))
        mailbox = self.allocate(ctypes.sizeof(cuda.Mailbox), np.dtype(np.uint8))
        super().__init__(memoryview(mailbox), self.address(self._status))

    def allocate(self, count, dtype):
        nbytes = -(-count * dtype.itemsize // 16) * 16
        usable = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, usable + mmap.PAGESIZE), np.uint8)
        memory[usable - nbytes : usable] = 0xFF
        assert _libc.mprotect(ctypes.c_void_p(memory.ctypes.data + usable), mmap.PAGESIZE, 0) == 0
        return np.ndarray(count, dtype, memory.base, usable - nbytes)

    def address(self, array):
        return array.ctypes.data

    def clear(self, address, nbytes):
        ctypes.memset(address, 0, nbytes)

    def move(self, hosts, arrays, to_host):
        for host, array in zip(hosts, arrays, strict=True):
            np.copyto(*((host, array) if to_host else (array, host)), casting="no")

    def copy(self, to, source, nbytes):
        ctypes.memmove(to, source, nbytes)

    def compile(self, kernel, variant):
        return _entry(kernel, variant, self.tuning)

    def launch(self, kernel, blocks, argument, variant="", shared_bytes=0, beside=False):
        assert 0 < blocks < 2**31
        assert shared_bytes < self.shared_bytes
        self.launches += 1
        shape = blocks, kernel.threads, shared_bytes, next(self._seeds) % 2**31
        self.functions[kernel, variant] = entry = self.compile(kernel, variant)
        with _one_launch_at_a_time:
            finished = entry(ctypes.byref(argument), *shape)
        assert finished, f"{kernel.name} deadlocked"

    def synchronize(self):
        pass

    synchronize_all = synchronize
