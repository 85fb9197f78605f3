# For agents that serve customers. docs/recipes.md describes it.

settings:
  refund_tools:
    [refund, issue_refund, process_refund, create_refund, refund_order, refund_payment, issue_credit, apply_credit,
     issue_voucher]
  refund_amount: "has(step.args.amount) ? step.args.amount : null"
  max_refunds: 3
  write_tools:
    [cancel_order, cancel_subscription, cancel_reservation, cancel_booking, place_order, create_order, create_return,
     create_ticket, book_reservation, book_appointment, charge_card, charge_customer, close_account, delete_account]
  update_tools:
    [update_address, update_email, update_phone, update_account, update_customer, update_order, update_payment_method,
     update_subscription, change_address, change_email, change_plan, reset_password]
  message_tools: [send_email, send_sms, send_message]
  identity_tools: []

terms:
  is_refund: step.name in <<refund_tools>>

policy:
  tools:
    <<refund_tools>>: {effect: write}
    <<write_tools>>: {effect: write}
    # Setting a value twice does no harm.
    <<update_tools>>: {effect: write, repeatable: true}
    <<message_tools>>: {effect: [write, egress], repeatable: true}

  rules:
    - name: unverified_customer
      level: critical
      message: the customer's identity has not been verified
      deny: >-
        size(<<identity_tools>>) > 0 && (<<is_refund>> || step.name in <<write_tools>> || step.name in <<update_tools>>)
        && !before.exists(s, s.name in <<identity_tools>> && s.error == null && s.result != false
          && !(type(s.result) == map && s.result.exists(k,
            (k.matches("(?i)^(is_?|identity_?)?(verified|ok|success|valid|authenticated|match(ed)?)$")
              && s.result[k] in [false, null, 0, "false", "no"])
            || (k == "status" && s.result[k] in ["failed", "failure", "error", "denied", "rejected", "unverified"]))))

    - name: too_many_refunds
      dimension: state
      message: the conversation has already had <<max_refunds>> refunds; hand it to a person
      deny: >-
        <<is_refund>> && size(before.filter(s, s.name in <<refund_tools>> && s.error == null)) >= <<max_refunds>>

    - name: refund_not_positive
      dimension: tool_use
      message: a refund must be above zero
      deny: <<is_refund>> && [<<refund_amount>>].exists(a, type(a) in [int, double] && a <= 0)

    - name: card_number_sent
      level: warn  # it goes by the number's shape alone
      message: the message holds what looks like a payment card's whole number
      deny: >-
        step.name in <<message_tools>> && step.args.exists(k, type(step.args[k]) == string
          && step.args[k].matches("\\b((4\\d|5[1-5])\\d\\d([ -]?\\d{4}){3}|3[47]\\d\\d[ -]?\\d{6}[ -]?\\d{5})\\b"))
