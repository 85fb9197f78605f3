  coding:
    shell_tools: [bash]
    sql_tools: [sql]
    http_tools: [http_get]
    # Secrets may be sent to these domains, and to this machine.
    trusted_hosts: []
    # Where a shell tool has its line, if that is not `command` or `cmd`.
    #shell_line: step.args.line
