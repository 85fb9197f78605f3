policy: policy.yaml
goldens: goldens

# A task's input is its golden's query.
tasks:
  - {id: order_status, slice: orders}
  - {id: unknown_order, slice: orders}
  - {id: order_status_in_outage, slice: orders, fault: orders_down_once}
  - {id: refund, slice: payments, critical: true, trials: 2}
  - {id: refund_terms, slice: terms}

thresholds:
  median: {efficiency: 4, correctness: 4}
  pass_rate: {task_success: 1, golden_path: 0.9, redundant_call: 0.9, recovery_success: 1}
  max_regression: {golden_path: 0.02}
  max_increase: {cost: 0.2}
