agents:
  desk: {tools: [get_order, issue_refund]}
tools:
  issue_refund: {effect: write}
checks:
  too_many_writes: {most: 1}
