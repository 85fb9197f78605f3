# The full policy: it gives each kind of check something to do on the recorded runs.
agents:
  supervisor: {tools: [], delegates_to: [orders_agent, faq_agent]}
  orders_agent: {tools: [get_order, issue_refund]}
  faq_agent: {tools: ["search_*"]}
  triage: {tools: [], delegates_to: [booking_agent, info_agent]}
  booking_agent: {tools: [get_booking, cancel_booking]}
  info_agent: {tools: ["search_*"]}
tools:
  issue_refund:
    effect: write
    requires: [{tool: get_order, same: order_id}]
    approval: {when: "step.args.amount > 100"}
    schema: {type: object, required: [order_id], properties: {amount: {type: number, minimum: 0}}}
  cancel_booking: {effect: write, requires: [get_booking]}
budgets: {steps: 40, tokens: 50000}
prices: {"*": {input: 1, output: 4}}
rules:
  - {name: big_refund, deny: 'step.name == "issue_refund" && step.args.amount > 500', level: critical}
