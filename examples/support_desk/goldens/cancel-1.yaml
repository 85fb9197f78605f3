format: 1
task_id: cancel/1
version: 1
service: support-desk
trace_id: '5ed7e501fbadb4a6e11aed62e375783e'
turn: 1
query: Cancel order 45678.
total_tokens: 274
steps:
- {kind: handoff, actor: supervisor, name: orders_agent}
- kind: tool_call
  actor: orders_agent
  name: get_order
  args: {order_id: '45678'}
expect:
  match: effects
  lookups: [get_order]
