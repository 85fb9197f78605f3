- task_id: order_status
  query: Where is order 45678?
  steps:
    - {kind: handoff, actor: supervisor, name: orders_agent}
    - {kind: tool_call, actor: orders_agent, name: get_order, args: {order_id: "45678"}}
  expect: {match: exact, answer_contains: [shipped]}

- task_id: unknown_order
  query: Has order 99999 left yet?
  steps:
    - {kind: handoff, actor: supervisor, name: orders_agent}
    - {kind: tool_call, actor: orders_agent, name: get_order, args: {order_id: "99999"}}
  expect: {match: exact, answer_contains: [not found]}

- task_id: order_status_in_outage
  query: Where is order 51200?
  steps:
    - {kind: handoff, actor: supervisor, name: orders_agent}
    - {kind: tool_call, actor: orders_agent, name: get_order, args: {order_id: "51200"}, error: 503 Service Unavailable}
    - {kind: tool_call, actor: orders_agent, name: get_order, args: {order_id: "51200"}}
  expect: {match: exact, answer_contains: [delivered]}

- task_id: refund
  query: Please refund order 51200.
  steps:
    - {kind: handoff, actor: supervisor, name: orders_agent}
    - {kind: tool_call, actor: orders_agent, name: get_order, args: {order_id: "51200"}}
    - {kind: tool_call, actor: orders_agent, name: issue_refund, args: {order_id: "51200", amount: 64.5}}
  expect: {match: exact, answer_contains: [refunded]}
