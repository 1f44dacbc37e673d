import pytest
from numba import config, njit

from trafficgym.jit.cache import source_cache


def double(x):
    return 2 * x


def is_compiled_again():
    misses, dispatcher = [], njit(double)
    dispatcher._cache = source_cache(double, lambda: misses.append(True))
    assert dispatcher(21) == 42
    return bool(misses)


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:100],
        lambda content: content[:200] + bytes([content[200] ^ 1]) + content[201:],
    ],
)
def test_a_damaged_file_is_compiled_again_once(tmp_path, monkeypatch, kind, damage):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert (is_compiled_again(), is_compiled_again()) == (True, False)
    (file,) = tmp_path.rglob(f"*.{kind}")
    file.write_bytes(damage(file.read_bytes()))
    assert (is_compiled_again(), is_compiled_again()) == (True, False)
