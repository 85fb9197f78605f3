agents:
  desk: {tools: [get_order, issue_refund, close_account]}
tools:
  issue_refund: {effect: write}
  close_account: {effect: write, approval: true}
prices:
  small: {input: 2.5, output: 10}
