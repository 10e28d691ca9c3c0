"""What this process measures. No label names an application, a key or a person."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from threading import Lock

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class BulkHistogram(Collector):
    """Of seconds. The library's own takes one at a time, for 3% of a fleet's proof of a change."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts, self._sum, self._lock = [0] * (len(_SECONDS) + 1), 0.0, Lock()
        REGISTRY.register(self)

    def observe(self, seconds: float, times: int) -> None:
        with self._lock:
            self._counts[bisect_left(_SECONDS, seconds)] += times
            self._sum += seconds * times

    def collect(self) -> Iterator[HistogramMetricFamily]:
        bounds = [*(str(float(each)) for each in _SECONDS), "+Inf"]
        with self._lock:
            buckets, total = list(zip(bounds, accumulate(self._counts), strict=True)), self._sum
        yield HistogramMetricFamily(self._name, self._documentation, buckets, total)


LISTENERS = Gauge("hyac_listeners", "Open streams on this server.")
CHANGE_STREAM_UP = Gauge("hyac_change_stream_up", "Whether this server is following MongoDB.")
REDIS_UP = Gauge("hyac_redis_up", "Whether this server reaches Redis.")
FANOUT_SECONDS = Histogram(
    "hyac_fanout_seconds",
    "From a write until this server hands its snapshot to the listeners.",
    buckets=_SECONDS,
)
DELIVERY_SECONDS = BulkHistogram(
    "hyac_delivery_seconds",
    "From a write until an instance's report that it has applied it arrives.",
)
REQUESTS = Counter("hyac_requests", "Requests answered, by status.", ["status"])
