"""What the files in fixtures/ hold. They stand for data in the field: never write them anew."""

from pathlib import Path

from runtime_watcher.protocol.snapshot import Candidate, Selector, Snapshot

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
APP_KEY = "hyac_key_" + "A" * 43
SERVER_KEY = "hyac_key_" + "B" * 42 + "A"
VARIABLES = {"GREETING": "hello", "EMPTY": "", "a.b-c": "né\u2028 'x' \"y\" $z\r\n\\"}
SNAPSHOT = Snapshot(
    "shop",
    "epoch-1",
    7,
    VARIABLES,
    Candidate("rollout-1", 7, {**VARIABLES, "GREETING": "hi"}, Selector(0.25, {"zone": "a"})),
)
