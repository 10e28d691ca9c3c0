from tests.runtime_watcher.conftest import probe, run, scripted, watch  # noqa: F401
