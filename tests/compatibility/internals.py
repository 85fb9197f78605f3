"""All that these tests import from outside the public API."""

from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.queues.job import decode_job

__all__ = ["ServiceProcess", "decode_job"]
