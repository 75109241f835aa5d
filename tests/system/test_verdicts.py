import os

from sparring.envs.custom.admission import CheckResult
from sparring.system import cache


def test_the_verdicts_used_longest_ago_make_room(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * 4096)
    for age, key in enumerate(["unused", "used"]):
        cache.remember(key, CheckResult())
        os.utime(tmp_path / f"{key}.json", (1000 - age, 1000 - age))
    assert cache.recall("used", CheckResult)
    cache.remember("new", CheckResult())
    assert {path.stem for path in tmp_path.iterdir()} == {"used", "new"}
