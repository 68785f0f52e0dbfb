"""A store's metrics for prometheus_client: `REGISTRY.register(Collector(store))`."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import Counter, Gauge, Histogram, registry
from prometheus_client.core import GaugeMetricFamily, Metric

from ._errors import Error
from ._events import Event
from ._store import Store

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 30, 120, 600)


class Collector(registry.Collector):
    """Counts this process's events. No metric has a label for each key.

    With `jobs`, each scrape also asks the store for its job counts.
    """

    def __init__(self, store: Store, *, jobs: bool = False) -> None:
        self._store, self._jobs = store, jobs
        self._waits = Histogram(
            "onelock_wait_seconds",
            "From a call to its grant or failure",
            ["outcome"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._holds = Histogram(
            "onelock_hold_seconds", "From a grant to its release", buckets=_BUCKETS, registry=None
        )
        self._outage = Gauge("onelock_outage", "1 while the store does not answer", registry=None)
        self._counters = {
            "lost": Counter("onelock_losses", "Holds that ended before their release", registry=None),
            "outage": Counter("onelock_outages", "Times that the store stopped answering", registry=None),
            "renewal_failed": Counter(
                "onelock_renewal_failures", "Renewals that were retried", registry=None
            ),
            "replayed": Counter("onelock_replays", "Run-once calls that got another's result", registry=None),
        }
        store.add_listener(self._count)

    def _count(self, event: Event) -> None:
        if event.kind in ("granted", "busy", "failed"):
            self._waits.labels(event.kind).observe(event.waited)
        if event.kind == "released":
            self._holds.observe(event.held)
        if event.kind in ("outage", "recovered"):
            self._outage.set(event.kind == "outage")
        if event.kind in self._counters:
            self._counters[event.kind].inc()

    def describe(self) -> Iterator[Metric]:
        """So that registering contacts no server."""
        for metric in (self._waits, self._holds, self._outage, *self._counters.values()):
            yield from metric.collect()

    def collect(self) -> Iterator[Metric]:
        yield from self.describe()
        if not self._jobs:
            return
        jobs = GaugeMetricFamily("onelock_jobs", "Jobs in the table", labels=["type", "state"])
        oldest = GaugeMetricFamily(
            "onelock_jobs_oldest_wait_seconds", "Of the oldest due job", labels=["type"]
        )
        with suppress(Error):  # The other metrics matter most during an outage.
            for counts in self._store.job_counts():
                for state in ("due", "delayed", "running", "done", "failed", "cancelled"):
                    jobs.add_metric([counts.type, state], getattr(counts, state))
                oldest.add_metric([counts.type], counts.oldest_wait)
        yield from (jobs, oldest)
