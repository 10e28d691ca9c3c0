import pytest

from runtime_watcher.arguments import build_parser
from runtime_watcher.protocol import durations

TYPED = {"90s": 90, "1h30m": 5400, " 1H 30 m ": 5400, "1.1h": 3960, ".5s": 0.5, "7d": 604800}


@pytest.mark.parametrize(("text", "seconds"), TYPED.items())
def test_a_duration_is_the_sum_of_its_parts_also_for_the_watcher(text, seconds):
    assert durations.parse(text) == seconds
    assert build_parser("hyac-watch").parse_args(["--max-wait", text]).max_wait == seconds


@pytest.mark.parametrize("text", ["", "30", "1h30", "-1s", "1w", "1,5h", "٣s", "9" * 400 + "d"])
def test_anything_else_is_no_duration(text):
    assert durations.parse(text) is None
