# Replace this with your policy: docs/policy.md.
budgets: {steps: 40}
