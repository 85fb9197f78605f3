# yaml-language-server: $schema=policy.schema.json
# Loops, retry storms and leaked secrets are found with no policy. Declare here what must never happen, or have
# `trajeval learn` propose it from good runs.

# Ready-made rules: `coding` for an agent with a shell, SQL or HTTP, and `support` for one that serves customers.
#include: [support]

budgets: {steps: 40}

# Who may call what. Once this section exists, an agent that it leaves out may call nothing.
#agents:
#  supervisor: {delegates_to: [orders_agent]}
#  orders_agent: {tools: [get_order, issue_refund, "search_*"]}

# Which tools change things or send data out, and what must come first.
#tools:
#  issue_refund:
#    effect: write
#    requires: [{tool: get_order, same: order_id}]
#    approval: {when: "step.args.amount > 100"}
#  send_email: {effect: egress}
#  get_job_status: {repeatable: true}
