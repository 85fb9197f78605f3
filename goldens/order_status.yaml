task_id: order_status
version: 1
query: Where is order 45678?
total_tokens: 1400
steps:
  - {kind: handoff, actor: supervisor, name: orders_agent}
  - {kind: tool_call, actor: orders_agent, name: get_order}
