format: 1
task_id: order_status
version: 1
service: support-desk
trace_id: '377293f71cdc7017669d2e2973dd75ca'
query: Where is order 45678?
total_tokens: 457
steps:
- {kind: handoff, actor: supervisor, name: orders_agent}
- kind: tool_call
  actor: orders_agent
  name: get_order
  args: {order_id: '45678'}
- kind: tool_call
  actor: orders_agent
  name: get_shipping
  args: {order_id: '45678'}
expect:
  match: effects
  lookups: [get_order, get_shipping]
