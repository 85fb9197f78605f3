format: 1
task_id: status
version: 1
service: desk
trace_id: '00000000000000000000000000000001'
query: Where is order 45678?
total_tokens: 10
steps:
- kind: tool_call
  actor: desk
  name: get_order
  args: {order_id: '45678'}
expect: {match: subsequence}
