task_id: policy_question
version: 1
query: What is the refund policy?
total_tokens: 1300
steps:
  - {kind: handoff, actor: supervisor, name: faq_agent}
  - {kind: tool_call, actor: faq_agent, name: search_docs}
