format: 1
task_id: refund_terms
version: 1
service: support-desk
trace_id: '2fa91e2d3a99535f65fe7f86183d9dd1'
query: How long do I have to ask for a refund?
total_tokens: 332
steps:
- {kind: handoff, actor: supervisor, name: faq_agent}
- {kind: tool_call, actor: faq_agent, name: search_docs}
expect:
  match: effects
  lookups: [search_docs]
