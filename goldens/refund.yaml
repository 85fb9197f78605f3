task_id: refund
version: 1
query: Please refund order 45678.
total_tokens: 2000
steps:
  - {kind: handoff, actor: supervisor, name: orders_agent}
  - {kind: tool_call, actor: orders_agent, name: get_order}
  - {kind: tool_call, actor: orders_agent, name: issue_refund}
