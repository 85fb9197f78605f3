"""The same agent under pytest. `trajectory` is trajeval's fixture, and pytest.ini names the policy and the goldens."""

import os

from agent import build_desk

os.environ["OTEL_SERVICE_NAME"] = "support-desk"  # a recorded golden is for the service that it came from


def test_a_refund_follows_its_golden(trajectory):
    build_desk().run_sync("Please refund order 51200.")
    trajectory.assert_passes(task="refund")


def test_an_outage_is_retried(trajectory):
    build_desk(fault="orders_down_once").run_sync("Where is order 45678?")
    trajectory.assert_path("get_order", ("get_order", {"order_id": "45678"}), "get_shipping")
