"""A server's requests, and what each of its routes adds."""

from dataclasses import dataclass
from typing import NamedTuple

NO_ANSWER = 0
"""In place of a status."""


class RequestLine(NamedTuple):
    """Its path holds values, so it never goes into a result."""

    method: str
    path: str


@dataclass(frozen=True)
class Route:
    name: str
    """A method and a template: POST /orders/{id}/pay"""
    requests: int
    answered_2xx: int
    usual_status: int
    measured_requests: int = 0
    """Those that ran alone, between two readings."""
    bytes_per_request: float | None = None
    """Of the growth that was traced to routes. None where that was not tried, or showed nothing certain."""
    share: float | None = None


@dataclass(frozen=True)
class LeftOut:
    """A route of the service's description that got no requests."""

    name: str
    reason: str
