# A policy for the demo's support desk. The format is in docs/policy.md.

# Change to deny, the default, once all your agents are listed.
unlisted_agents: warn

agents:
  supervisor: {delegates_to: [orders_agent, faq_agent]}
  orders_agent: {tools: [get_order, issue_refund]}
  faq_agent: {tools: ["search_*"]}

tools:
  issue_refund: {effect: write}

budgets: {steps: 40}
