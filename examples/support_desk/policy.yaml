agents:
  supervisor: {delegates_to: [orders_agent, faq_agent]}
  orders_agent: {tools: [get_order, get_shipping, issue_refund, cancel_order, send_email, search_docs]}
  faq_agent: {tools: [search_docs]}

tools:
  issue_refund: {effect: write, requires: [{tool: get_order, same: order_id}]}
  cancel_order: {effect: write}
  send_email: {effect: egress}

prices:
  scripted: {input: 2.50, output: 10.00}    # made up, for a million tokens
