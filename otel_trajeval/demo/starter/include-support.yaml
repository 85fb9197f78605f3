  support:
    refund_tools: [issue_refund]
    # Calls that must not be made twice, and those that may be.
    write_tools: [cancel_order]
    update_tools: [update_address]
    # One of these must succeed before any of the above.
    #identity_tools: [verify_identity]
