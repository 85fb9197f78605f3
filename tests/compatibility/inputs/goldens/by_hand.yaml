# Every key that a golden adds to a trajectory.
- task_id: refund
  version: "2"
  slice: writing
  critical: true
  success_criteria: It says that the order is refunded.
  query: Please refund order 51200.
  steps:
    - {kind: tool_call, actor: desk, name: issue_refund, args: {order_id: "51200"}}
  expect:
    match: exact
    only: writes
    args: {issue_refund: {order_id: exact}}
    some_call_has: {order_id: "51200"}
    max_steps: 4
    answer_contains: [Done]
- task_id: refund
  regression: [duplicate_effect]
  steps: []
