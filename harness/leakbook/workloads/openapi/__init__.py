"""Requests that are made from a service's own OpenAPI description."""
