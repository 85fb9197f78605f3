format: 1
task_id: refund
version: 1
service: support-desk
trace_id: d64bd73db020313249e0163f891fc0bb
query: Please refund order 51200.
total_tokens: 481
steps:
- {kind: handoff, actor: supervisor, name: orders_agent}
- kind: tool_call
  actor: orders_agent
  name: get_order
  args: {order_id: '51200'}
- kind: tool_call
  actor: orders_agent
  name: issue_refund
  args: {order_id: '51200', amount: 64.5}
- kind: tool_call
  actor: orders_agent
  name: send_email
  args: {to: <email from step 2>}
expect:
  match: effects
  writes: [issue_refund, send_email]
  args:
    send_email: {body: ignore}
