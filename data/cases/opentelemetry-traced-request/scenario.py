"""Handle one traced request."""

import os
import time

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

provider = TracerProvider()
tracer = provider.get_tracer("shop")


def setup():
    sink = open(os.devnull, "w")  # noqa: SIM115
    provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=sink)))
    return sink


def step():
    with tracer.start_as_current_span("checkout") as span:
        span.set_attribute("items", 3)
        time.sleep(0.0002)


def teardown(sink):
    provider.shutdown()
    sink.close()
