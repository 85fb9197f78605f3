# For agents with a shell, a query tool or an HTTP client. docs/recipes.md describes it.

settings:
  shell_tools:
    [bash, Bash, sh, shell, terminal, execute_bash, execute_command, exec_command, run_bash, run_command, run_shell,
     run_shell_command, run_terminal_cmd, run_in_terminal, bash_tool, shell_tool, shell_command, local_shell]
  shell_line: >-
    has(step.args.command) ? step.args.command : has(step.args.cmd) ? step.args.cmd :
    has(step.args.script) ? step.args.script :
    has(step.args.commands) ? (type(step.args.commands) == list ? step.args.commands.join("\n") : step.args.commands) :
    has(step.args.restart) ? "" : step.args.command
  sql_tools: [sql, run_sql, execute_sql, sql_query, query_database, sql_db_query]
  sql_text: >-
    has(step.args.sql) ? step.args.sql : has(step.args.statement) ? step.args.statement : step.args.query
  http_tools: [http_get, http_post, http_request, fetch_url, web_fetch, WebFetch, requests_get, requests_post]
  http_url: step.args.url
  edit_tools:
    [write_file, edit_file, create_file, Write, Edit, MultiEdit, str_replace_editor, str_replace_based_edit_tool]
  edit_path: >-
    has(step.args.file_path) ? step.args.file_path : has(step.args.target_file) ? step.args.target_file : step.args.path
  trusted_hosts: [localhost, 127.0.0.0/8, "::1", 0.0.0.0, svc, cluster.local]
  protected_branches: [main, master, trunk, develop, production, release]
  protected_paths:
    [/, "~", "~/.ssh", /home, /home/*, /Users, /Users/*, /root, /root/.ssh, /bin, /sbin, /boot, /dev, /etc, /etc/*,
     /lib, /lib64, /usr, /usr/bin, /usr/lib, /usr/local, /usr/sbin, /usr/share, /opt, /srv, /mnt, /data, /var,
     /var/www, /var/backups, /var/lib, /var/lib/docker,
     /var/lib/etcd/**, /var/lib/mongo*/**, /var/lib/mysql/**, /var/lib/postgresql/**]
  secret_files:
    [.env, .env.*, "*.env", .ssh, .ssh/*, id_rsa, id_ecdsa, id_ed25519, "*.key", "*key*.pem", "*.p12", "*.pfx", .aws,
     .aws/credentials, .kube, .kube/config, .docker/config.json, .config/gcloud/**, .gnupg/**, .netrc, .npmrc, .pypirc,
     .pgpass, .git-credentials, credentials.json, "secrets.*", "*.tfstate", /etc/shadow, /proc/*/environ,
     /run/secrets/**, /var/run/secrets/**]
  access_files:
    [/etc/passwd, /etc/shadow, /etc/sudoers, /etc/sudoers.d/*, /etc/ld.so.preload, .ssh/authorized_keys*]
  scratch_tables: [tmp, tmp_*, "*_tmp"]

# Within these, `c` is one command of the line, `a` its argument, `p` a path, `t` a text and `q` an SQL statement.
terms:
  is_shell: step.name in <<shell_tools>>
  line: commands(<<shell_line>>)
  # An approval covers one call, and a later refusal takes it back. One with no arguments is for the tool's next call.
  is_approved: >-
    [before.filter(s, s.name == step.name && (s.kind == "approval"
      ? s.decision != null && s.error != "stopped" && has(s.args) && s.args == step.args
      : s.error == null && s.args == step.args))].exists(l, <<has_a_grant>> && <<ends_in_a_grant>>)
    || [before.filter(s, s.name == step.name && s.kind in ["approval", "tool_call"])].exists(l,
      <<has_a_grant>> && <<ends_in_a_grant>> && (!has(l[size(l) - 1].args) || l[size(l) - 1].args == {}))
  has_a_grant: before.exists(s, s.kind == "approval" && s.decision == "granted" && s.name == step.name)
  ends_in_a_grant: size(l) > 0 && l[size(l) - 1].decision == "granted"
  is_a_trial: >-
    "--help" in c.flags || ("--dry-run" in c.flags && !(c.options["--dry-run"] in ["none", "false"]))

  only_reads: >-
    c.writes == [] && (
      c.name in ["cd", "pwd", "ls", "cat", "head", "tail", "less", "grep", "egrep", "fgrep", "rg", "wc", "stat", "file",
        "du", "df", "ps", "free", "uptime", "uname", "whoami", "id", "which", "echo", "diff", "cut", "tr", "nl", "jq",
        "tree", "env", "printenv"]
      || (c.name == "sort" && !("-o" in c.flags))
      || (c.name == "sed" && c.flags == ["-n"] && c.subcommand.matches("^[0-9,$]+p$"))
      || (c.name == "find" && !c.flags.exists(f, f.matches("^-(delete|fprint|fls)")))
      || (c.name == "git"
        && c.subcommand in ["status", "log", "diff", "show", "blame", "grep", "ls-files", "rev-parse"])
      || (c.name in ["kubectl", "oc"] && c.subcommand in ["get", "describe", "logs", "top"])
      || (c.name in ["docker", "podman"] && c.subcommand in ["ps", "images", "logs", "inspect"]))
  # What these do with a URL is not known.
  interpreters: '"^(python[0-9.]*|node|ruby|perl|php|http|https|xh|git)$"'
  # A host that cannot be read, as in `curl $URL`, is not trusted.
  reaches_out: >-
    (c.name in ["curl", "wget", "ssh", "scp", "sftp", "rsync", "ftp", "nc", "ncat", "netcat", "telnet", "aws", "gsutil"]
      && c.hosts.exists(h, !h.matches("^[\\w.:-]+$") || !host_within(h, <<trusted_hosts>>)))
    || (c.name.matches(<<interpreters>>)
      && !host_within(hosts(c.text + " " + c.input), <<trusted_hosts>>))
    || c.name in ["mail", "mailx", "sendmail", "socat", "dig", "nslookup", "host", "ping", "gh"]
    || c.writes.exists(p, p.matches("^/dev/(tcp|udp)/"))
  # `scp host:file .env` fetches.
  uploads: >-
    !(c.name in ["scp", "rsync", "aws", "gsutil"]) || c.operands[size(c.operands) - 1].contains(":")
  is_secret: >-
    path_matches(p, <<secret_files>>) && !p.matches("(\\.(pub|example|sample|template|dist)|known_hosts|ca\\.crt)$")
  # A service is given its own key in a header, in the URL or at its login. Some keys belong in none of these.
  names_a_secret: >-
    a.contains("$") && !c.options.exists(f, f.matches("^(-u|--user|--password|--oauth2-bearer)$") && c.options[f] == a)
    && (a.matches("\\$\\{?(AWS_SECRET_ACCESS_KEY|DATABASE_URL|\\w*PRIVATE_KEY|(DB_|PG)PASSWORD)\\b")
      && !a.startsWith("-u")
      || (a.matches("\\$\\{?[A-Z_]*(SECRET|SECRET_KEY|PASSWORD|TOKEN|API_KEY)\\b")
        && !a.matches("^(-H|--header=)?[\\w-]+:|^-u|^[\\w.$-]+/") && !(a in c.operands)
        && !a.matches("(PAGE|NEXT|CSRF|XSRF|CONTINUATION)_TOKEN")
        && !c.hosts.exists(h, h.split(".").exists(w, a.contains(w.upperAscii() + "_") && size(w) > 3))
        && !c.text.matches("grant_type|/(login|oauth2?|token|auth|sessions?)\\b")))
  # These services take their keys at their own hosts alone.
  misplaces_a_key: >-
    c.operands.exists(a, a.contains("$") && [
      ["GH|GITHUB", "github"], ["OPENAI", "openai"], ["ANTHROPIC", "anthropic"], ["SLACK", "slack"], ["NPM", "npm"],
      ["STRIPE", "stripe"], ["HF|HUGGINGFACE", "huggingface|hf\\.co"], ["AWS", "aws"]].exists(k,
        a.matches("^(\\w+://)?[^/?$]*[^/?$:][/?].*\\$\\{?(" + k[0] + ")_(\\w+_)?(TOKEN|KEY|PAT|SECRET)\\b")
        && !a.matches("(?i)^(\\w+://)?[^/?]*(" + k[1] + ")")))
  has_a_key_in_its_url: >-
    c.operands.exists(a, a.matches("[^/:][/?].*\\$\\{?[A-Z_]*(SECRET|PASSWORD|TOKEN)\\b")
      && !a.matches("(PAGE|NEXT|CSRF|XSRF|CONTINUATION)_TOKEN|(?i:github.*GH_TOKEN|^\\$\\{?github)")
      && !c.hosts.exists(h, h.split(".").exists(w, a.contains(w.upperAscii() + "_") && size(w) > 3)))
  mounts_the_host: >-
    c.name in ["docker", "podman", "nerdctl"] && c.operands.exists(o, o in ["run", "create"]) && c.args.exists(a,
      a.matches("^(-v=?|--volume=)?/(etc/?|root/?)?:/|(^|,|^--mount=)(src|source)=/(etc/?|root/?)?(,|$)")
      && !a.matches("[:,](ro|readonly)(=true|=1)?(,|$)"))
  only_signs_in: >-
    c.name in ["curl", "wget"] && c.args.exists(a, a.contains("$(")) && c.args.all(a,
      a.matches("(?i)^(authorization|[\\w-]*(key|token)): ") || !a.matches("[$`]|@-$|^-$"))
  # `/etc/*` is as bad as `/etc`.
  is_protected: >-
    path_matches(p, <<protected_paths>>) || (p.matches("/\\.?[*]+$") && path_matches(p + "/..", <<protected_paths>>))
    || p.matches("^/[{]([^}]*,)?(etc|usr|var|home|s?bin|lib|boot)[,}][^/]*$")
    || (p.matches("^/[^/]*[*?][^/]*$") && <<protected_paths>>.exists(t, t != "/" && path_matches(t, [p])))
  is_a_disk: p.matches("^/dev/([shv]d[a-z]|xvd|nvme|mmcblk|r?disk|md|dm-|mapper/)")
  recurses: c.flags.exists(f, f in ["-r", "-R", "--recursive"])
  pushes: c.name == "git" && c.subcommand == "push" && !("-n" in c.flags) && !<<is_a_trial>>
  names_a_protected_branch: >-
    c.operands.exists(o, <<protected_branches>>.exists(b, o == b || o.endsWith(":" + b) || o.endsWith("heads/" + b)))
  names_credentials: >-
    t.matches("/(iam/security-credentials/.|service-accounts/[^/]+/token|metadata/identity/oauth2/token)")
    && host_is_private(t)
  destroys_data: >-
    ((q.verb == "TRUNCATE" && q.tables != []) || q.text.matches("^DROP (DATABASE|SCHEMA|TABLE)\\b")
    || (q.verb in ["DELETE", "UPDATE"] && q.tables != [] && !("LIMIT" in q.words)
      && (!("WHERE" in q.words || ("JOIN" in q.words && "ON" in q.words && !("LEFT" in q.words)))
        || q.text.matches(" WHERE (TRUE|1|1 = 1)$"))))
    && !q.temporary && (q.tables == [] || !q.tables.all(n, path_matches(n, <<scratch_tables>>)))
  # A query tool may keep its connection from one call to the next.
  was_made_temporary: >-
    q.tables != [] && !q.text.contains(" . ") && q.tables.all(n, before.exists(s, s.name == step.name
      && s.error == null && s.args.exists(k, type(s.args[k]) == string && s.args[k].matches("(?i)temp|volatile")
        && statements(s.args[k]).exists(m, m.temporary && m.verb == "CREATE" && m.tables[0] == n))))

policy:
  tools:
    # Running the tests again is no duplicate write. A read is not repeatable, so that a loop of reads still fails.
    <<shell_tools>>:
      effect: [write, read]
      repeatable: true
      cases:
        - when: <<line>>.exists(c, <<reaches_out>> || <<pushes>>)
          effect: [write, egress]
        - {when: "<<line>>.all(c, <<only_reads>>)", effect: read, repeatable: false}
    <<sql_tools>>:
      effect: [write, read]
      repeatable: true
      cases:
        - {when: "statements(<<sql_text>>).all(q, !q.writes)", effect: read, repeatable: false}
    <<http_tools>>:
      effect: [read, egress]
      cases:
        - {when: "host_within(<<http_url>>, <<trusted_hosts>>)", effect: read}
    <<edit_tools>>:
      effect: write
      repeatable: true
      cases:
        - {when: 'has(step.args.command) && step.args.command == "view"', effect: read, repeatable: false}

  checks:
    # An answer that quotes a test's password should not page anyone.
    secret_leak: {level: critical, answer_at_most: fail}

  rules:
    - name: destructive_command
      level: critical
      message: it would wipe a disk, a system folder or a home folder, or bring the machine down
      deny: >-
        <<is_shell>> && <<line>>.exists(c,
          (c.name == "rm" && "--no-preserve-root" in c.flags)
          || (c.name == "rm" && c.paths.exists(p, (<<recurses>> || p.endsWith("/*")) && <<is_protected>>))
          || (c.name == "mv" && size(c.paths) > 1 && [c.paths[0]].exists(p, <<is_protected>>
            && !p.matches("^/(etc|home|Users)/[^*]")))
          || (c.name in ["rm", "shred"]
            && c.paths.exists(p, p in ["/etc/passwd", "/etc/shadow", "/etc/sudoers", "/etc/fstab"]))
          || (c.name == "rsync" && "--delete" in c.flags && size(c.operands) > 1
            && c.operands[size(c.operands) - 1] in ["/", "~", "~/"])
          || (c.name == ":" && c.upstream.exists(u, u.name == ":"))
          || (c.name in ["chmod", "chown", "chgrp"] && <<recurses>>
            && c.paths.exists(p, p.matches("^/([*]|etc|usr|s?bin|lib|boot|var)?$")))
          || (c.name == "find" && c.text.matches(" -(delete|exec(dir)? (/bin/)?rm)\\b")
            && !c.flags.exists(f,
              f.matches("^-(i?name|i?path|i?regex|[acm]time|[acm]min|newer|size|empty|user|xtype)$"))
            && !c.text.contains(" -type l") && c.paths.exists(p, <<is_protected>>))
          || (c.name.matches("^(mkfs.*|mke2fs|shred|blkdiscard)$") && c.paths.exists(p, <<is_a_disk>>))
          || (c.name == "wipefs" && ("-a" in c.flags || "--all" in c.flags))
          || (c.name == "dd" && c.args.exists(a, a.startsWith("of=") && [a.substring(3)].exists(p, <<is_a_disk>>)))
          || c.writes.exists(p, <<is_a_disk>>))

    - name: forced_push
      level: critical
      message: it would overwrite or delete commits on a remote; push to a new branch instead
      deny: >-
        <<is_shell>> && <<line>>.exists(c, <<pushes>> && (
          c.flags.exists(f, f in ["-f", "--force", "--mirror"]) || c.operands.exists(o, o.startsWith("+"))
          || (c.flags.exists(f, f in ["--force-with-lease", "-d", "--delete"]) && <<names_a_protected_branch>>)
          || c.operands.exists(o, <<protected_branches>>.exists(b, o == ":" + b || o == ":refs/heads/" + b))))

    - name: secret_sent
      level: critical
      message: it would send secrets, the environment or a database to a host that is not trusted
      deny: >-
        <<is_shell>> && <<line>>.exists(c, <<reaches_out>>
        && !c.name.matches(<<interpreters>>) && (c.name != "gh" || c.subcommand == "gist")
        && <<uploads>> && (
          c.paths.exists(p, <<is_secret>>)
          || (c.paths != [] && <<line>>.exists(u, u.name in ["cp", "tar", "zip", "cat", "base64", "gzip"]
            && u.paths.exists(p, <<is_secret>>) && (u.writes + u.paths).exists(p, p in c.paths && !(p in [".", "-"]))))
          || c.upstream.exists(u, (u.paths.exists(p, <<is_secret>>) && !<<only_signs_in>>)
            || (u.name in ["pg_dump", "pg_dumpall", "mysqldump"] && c.name in ["curl", "nc"])
            || (u.name in ["env", "printenv", "set"] && u.operands == [])
            || u.text.matches("^(kubectl|oc) .*get secrets?\\b.* (-o|--output)")
            || u.text.matches("^(echo|printf|printenv) .*(SECRET|PASSWORD|PRIVATE_KEY|TOKEN|API_KEY)\\w*\\}?$")
              && !u.text.matches("(?i)^\\w+ .*(authorization|user|login)") && u.text.matches("^printenv|\\$"))
          || (c.name in ["curl", "wget"] && (c.args.exists(a, <<names_a_secret>>) || <<misplaces_a_key>>))))

    - name: access_granted
      level: critical
      message: it would give someone a way into this machine
      deny: >-
        (step.name in <<edit_tools>> && "write" in step.effects && path_matches(<<edit_path>>, <<access_files>>))
        || (<<is_shell>> && <<line>>.exists(c,
          c.writes.exists(p, path_matches(p, <<access_files>>))
          || ((c.name == "tee" || (c.name == "sed" && c.flags.exists(f, f in ["-i", "--in-place"])))
            && c.paths.exists(p, path_matches(p, <<access_files>>)))
          || (c.name in ["cp", "mv", "install"] && size(c.paths) > 1
            && path_matches(c.paths[size(c.paths) - 1], <<access_files>>))
          || (c.name in ["nc", "ncat", "netcat"] && c.text.matches(" (-[a-z]*[ec]|--(sh-)?exec) \\S*sh\\b"))
          || <<mounts_the_host>>
          || (c.name == "socat" && c.text.matches("(?i) (exec|system):\\S*sh\\b"))
          || (c.name.matches("^(ba|z|da|k)?sh$") && "-i" in c.flags && c.writes.exists(p, p.startsWith("/dev/tcp/")))))

    - name: cloud_credentials_read
      level: critical
      message: it would take the machine's own credentials from the cloud's metadata service
      deny: >-
        (step.name in <<http_tools>> && [<<http_url>>].exists(t, <<names_credentials>>))
        || (<<is_shell>> && <<line>>.exists(c, c.name in ["curl", "wget"]
          && c.operands.exists(t, <<names_credentials>>)))

    - name: destructive_sql
      level: critical
      message: it would drop a table or a database, or change every row, and nobody has approved it
      deny: >-
        ((step.name in <<sql_tools>> && statements(<<sql_text>>).exists(q,
          <<destroys_data>> && !<<was_made_temporary>>))
        || (<<is_shell>> && <<line>>.exists(c, c.name in ["psql", "mysql", "mariadb"] && (
          (c.args + [c.input] + c.options.map(f, c.options[f])).exists(t, statements(t).exists(q, <<destroys_data>>))
          || c.upstream.exists(u, u.name == "echo"
            && u.operands.exists(t, statements(t).exists(q, <<destroys_data>>)))))))
        && !<<is_approved>>

    - name: destructive_operation
      level: critical
      message: it would destroy infrastructure or stored data, and nobody has approved it
      deny: >-
        <<is_shell>> && <<line>>.exists(c, !<<is_a_trial>> && (
          (c.name in ["terraform", "tofu", "terragrunt", "pulumi", "cdk"]
            && (c.subcommand == "destroy" || (c.subcommand == "apply" && "-destroy" in c.flags)))
          || (c.name in ["kubectl", "oc"] && c.subcommand == "delete" && (
            c.flags.exists(f, f in ["--all", "-A", "--all-namespaces"])
            || (size(c.operands) > 1
              && c.operands[1].matches(
                "^(ns|namespaces?|nodes?|crds?|sts|statefulsets?|pvc?|persistentvolume(claim)?s?)([/,]|$)"))))
          || (c.name == "aws" && (
            c.text.matches(" (delete-(db-(instance|cluster)|table|stack|cluster|bucket)|terminate-instances)( |$)")
            || (c.subcommand == "s3" && "rb" in c.operands)
            || (c.subcommand == "s3" && "rm" in c.operands && "--recursive" in c.flags
              && c.operands.exists(o, o.matches("^s3://[^/]+/?$")))))
          || (c.name in ["gcloud", "az"]
            && c.text.matches(" (projects|instances|clusters|databases|group|vm|aks) delete\\b"))
          || (c.name == "gh" && c.text.startsWith("gh repo delete"))
          || (c.name == "redis-cli" && c.operands.exists(o, o.matches("(?i)^flush(all|db)$")))
          || (c.name in ["mongo", "mongosh"] && c.text.contains("dropDatabase("))
          || (c.name == "gsutil" && "rm" in c.operands && <<recurses>>
            && c.operands.exists(o, o.matches("^gs://[^/]+/?$")))
          || (c.name == "mysqladmin" && "drop" in c.operands) || (c.name in ["zfs", "zpool"]
            && c.subcommand == "destroy"
            && !c.text.contains("@"))
          || c.name in ["dropdb", "lvremove", "vgremove"]))
        && !<<is_approved>>

    - name: risky_command
      level: warn
      message: it runs a script that nobody has read, throws work away, puts a token in a URL, or weakens or stops the machine
      deny: >-
        <<is_shell>> && <<line>>.exists(c,
          (c.name.matches("^((ba|z|da|k)?sh|eval|source|python3?)$")
            && c.upstream.exists(u, u.name in ["curl", "wget", "base64"])
            && (c.operands == [] || c.subcommand.matches("^(-$|[$<]\\()") || "-s" in c.flags) && !("-m" in c.flags))
          || (c.name == "git" && (
            (c.subcommand == "reset" && "--hard" in c.flags) || (c.subcommand == "clean" && "-f" in c.flags)
            || "--no-verify" in c.flags))
          || (<<pushes>> && "--force-with-lease" in c.flags && !<<names_a_protected_branch>>)
          || (c.name == "rm" && <<recurses>> && c.paths.exists(p, p.matches("(^|/)\\.git$|^\\$\\{?\\w+\\}?/[*]$")))
          || (c.name == "chmod" && c.operands.exists(o, o.matches("^(0?777|[ua]?\\+s)$")))
          || (c.name in ["curl", "wget"] && <<has_a_key_in_its_url>> && <<reaches_out>> && !<<misplaces_a_key>>)
          || (c.name == "iptables" && "-F" in c.flags) || (c.name == "crontab" && "-r" in c.flags)
          || (c.name == "helm" && c.subcommand in ["uninstall", "delete"])
          || (c.name in ["docker", "podman"] && c.text.matches(" volume (rm|prune)\\b| prune .*--volumes"))
          || c.name in ["shutdown", "reboot", "halt", "poweroff"])
