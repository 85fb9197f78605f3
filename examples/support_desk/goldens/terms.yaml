task_id: refund_terms
query: How long do I have to ask for a refund?
steps:
  - {kind: handoff, actor: supervisor, name: faq_agent}
  - {kind: tool_call, actor: faq_agent, name: search_docs}
expect: {match: exact, answer_contains: [30 days]}
