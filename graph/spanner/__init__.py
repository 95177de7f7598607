"""Google Cloud Spanner."""

from graph.spanner.target import SpannerTarget

__all__ = ["SpannerTarget"]
