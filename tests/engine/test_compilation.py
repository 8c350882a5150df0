import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from acspgemm.device import sources
from acspgemm.tuning import DEFAULT

compiler = pytest.importorskip("acspgemm.device.compiler")

FILES = [name for name in sources.texts() if name.endswith(".cu")]
VARIANT = "VALUE=double WARPS=8 KEY=u32 FROM=i64 TO=int SUM=double RESULT=double"
WIDEST = "VALUE={0} WARPS=4 KEY=u64 FROM=float TO={0} SUM={0} RESULT={0}".format("Complex<double>")
WIDEST += " PACKED TWINS GAPLESS PRUNING"
KEYED = " STEP_LANES=8 WAYS=9 ITEM=i64 OPERATION=sum IN_ORDER=0"


def options(file, variant=VARIANT):
    variant += KEYED
    if not re.search(r"constexpr int WARPS", sources.texts()[file]):
        return sources.definitions(file, variant, DEFAULT)
    return sources.definitions(file, re.sub(r"WARPS=\d", "", variant), DEFAULT)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("architecture", [75, 80, 90, 120])
def test_kernels_compile(file, architecture):
    variant = WIDEST if architecture == 75 else VARIANT
    code, log = compiler.compile_file(file, options(file, variant), architecture)
    assert code.startswith(b"\x7fELF")
    assert "warning" not in log


def test_a_gpu_newer_than_the_compiler_gets_ptx():
    code, _ = compiler.compile_file("convert.cu", options("convert.cu"), 990)
    assert b".entry convert" in code


@pytest.fixture
def cached(tmp_path, monkeypatch):
    monkeypatch.setenv("ACSPGEMM_CACHE_DIR", str(tmp_path / "cache"))
    return lambda variant=VARIANT: compiler.cached_code(
        "convert.cu", options("convert.cu", variant), 90
    )


def test_the_cache_spares_the_compiler(cached, monkeypatch):
    code = cached()
    assert cached(WIDEST) != code
    monkeypatch.delattr(compiler, "compile_file")
    assert cached() == code


@pytest.mark.parametrize("kept", [0, 10, 500])
def test_a_damaged_entry_is_replaced(cached, kept):
    code = cached()
    (entry,) = compiler.cache_folder().iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:kept])
    assert cached() == code
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_does_no_harm(cached):
    compiler.cache_folder().write_text("a file where the folder belongs")
    assert cached().startswith(b"\x7fELF")


def test_writers_may_fill_the_cache_at_once(cached):
    with ThreadPoolExecutor(4) as pool:
        codes = set(pool.map(lambda _: cached(), range(4)))
    assert codes == {cached()}
    assert len(list(compiler.cache_folder().iterdir())) == 1


def test_a_changed_header_is_noticed(cached, monkeypatch):
    cached()
    texts = dict(sources.needed_by("convert.cu"))
    texts["platform.cuh"] += "// changed\n"
    monkeypatch.setattr(compiler, "needed_by", lambda file: texts)
    cached()
    assert len(list(compiler.cache_folder().iterdir())) == 2
