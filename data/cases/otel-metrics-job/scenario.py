"""Set up metrics for one job, record a value, read it back and shut down."""

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

resource = Resource({"service.name": "batch"})


def step():
    reader = InMemoryMetricReader()
    provider = MeterProvider(metric_readers=[reader], resource=resource)
    provider.get_meter("batch").create_counter("rows").add(3)
    assert reader.get_metrics_data().resource_metrics
    provider.shutdown()
