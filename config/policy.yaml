# yaml-language-server: $schema=policy.schema.json
# A policy for the demo's support desk. The format is in docs/policy.md, and `trajeval learn` proposes one from your runs.

# Change to deny, the default, once all your agents are listed.
unlisted_agents: warn

agents:
  supervisor: {delegates_to: [orders_agent, faq_agent]}
  orders_agent: {tools: [get_order, issue_refund]}
  faq_agent: {tools: ["search_*"]}

tools:
  issue_refund: {effect: write}
  # To refuse a refund for an order that nobody looked up:
  # issue_refund: {effect: write, requires: [{tool: get_order, same: order_id}]}

budgets: {steps: 40}
