format: 1
task_id: cancel/2
version: 1
service: support-desk
trace_id: '9143896077ef82b0fd57b6da88e5e43e'
turn: 2
query: Yes.
total_tokens: 375
steps:
- {kind: handoff, actor: supervisor, name: orders_agent}
- kind: tool_call
  actor: orders_agent
  name: get_order
  args: {order_id: '45678'}
- kind: tool_call
  actor: orders_agent
  name: cancel_order
  args: {order_id: '45678'}
expect:
  match: effects
  writes: [cancel_order]
