"""What is known of common programs' options, and how a command's words are told apart."""

from typing import NamedTuple

_KUBERNETES = "-n --namespace --context --kube-context --kubeconfig --cluster -f --filename -l --selector -o --output"
_SSH = "-i -o -F -J -c -l -S"
# The options whose value is the next word. In any other program, every word that is no flag is an operand.
_TAKE_A_VALUE = {
    "sudo doas": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
    "env": "-u -C --unset --chdir",
    "nice ionice": "-n -c --adjustment",
    "timeout": "-s -k --signal --kill-after",
    "time": "-f -o",
    "exec": "-a",
    "uv": "--with -p --python --project --directory --extra --group --package --env-file",
    "stdbuf": "-i -o -e",
    "watch": "-n --interval",
    "flock": "-w -E",
    "xargs": "-I -n -P -d -L -s -E -a",
    "su runuser": "-c -s -u --command",
    "sh bash zsh dash ksh ash fish": "-o -O --rcfile",
    "git": "-C -c --git-dir --work-tree --namespace -m --message -o --push-option --repo",
    "kubectl oc helm": f"{_KUBERNETES} -c --container --as --user --server --token",
    "docker podman": "-H --host --context --config -e --env -u --user -w --workdir --env-file",
    "aws": "--profile --region --output --endpoint-url --query",
    "gcloud": "--project --account --region --zone",
    "systemctl": "-H --host -t --type",
    "ssh": f"{_SSH} -p -L -R -D -E -b -W",
    "scp sftp": f"{_SSH} -P",
    "rsync": "-e --rsh --exclude --include --exclude-from --filter",
    "tar": "--exclude",
    "grep egrep fgrep rg": "-A -B -C -m -e --exclude --exclude-dir --include -g --glob",
    "psql": "-c --command -h --host -U --username -d --dbname -p --port -f --file",
    "mysql": "-e --execute -h --host -u --user -D --database -P --port",
    "curl": "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form -T --upload-file -H"
    " --header -X --request -u --user -o --output -A --user-agent -e --referer -b --cookie -c --cookie-jar -x --proxy"
    " -m --max-time --connect-timeout --retry -w --write-out -E --cert --key --cacert -K --config --netrc-file"
    " --oauth2-bearer -D --dump-header",
    "wget": "-O --output-document -o -P --directory-prefix --header --post-data --post-file --body-data --body-file"
    " --method --user --password -U --user-agent -T --timeout -t --tries --ca-certificate --certificate --private-key",
    "nc ncat netcat": "-w -q -p -s -i",
}
_VALUED = {name: frozenset(options.split()) for names, options in _TAKE_A_VALUE.items() for name in names.split()}
_LONG_WITH_ONE_DASH = ("find", "terraform", "tofu", "go", "java", "openssl")


class Words(NamedTuple):
    options: list[tuple[str, str]]  # each flag, with its value or ""
    operands: list[str]


def split(name: str, args: list[str], *, stop_at_operand: bool = False) -> Words:
    """`-rf` is `-r` and `-f`. A program that runs another reads its own options only up to its first operand."""
    valued, words, rest = _VALUED.get(name, ()), Words([], []), iter(args)
    for word in rest:
        if word == "--":
            words.operands.extend(rest)
        elif word == "-" or not word.startswith("-"):
            words.operands.extend([word, *rest] if stop_at_operand else [word])
        elif word.startswith("--") or name in _LONG_WITH_ONE_DASH:
            flag, is_joined, value = word.partition("=")
            words.options.append((flag, next(rest, "") if flag in valued and not is_joined else value))
        else:
            for place, letter in enumerate(word[1:], 2):
                if f"-{letter}" in valued:
                    words.options.append((f"-{letter}", word[place:].removeprefix("=") or next(rest, "")))
                    break
                words.options.append((f"-{letter}", ""))
    return words
