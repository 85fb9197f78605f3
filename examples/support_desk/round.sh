#!/bin/sh
# The whole round, in a copy of this folder that starts with no goldens. It needs `trajeval` and `python` on the PATH.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp "$(dirname "$0")"/*.py "$(dirname "$0")"/*.yaml "$copy"
cd "$copy"
mkdir goldens

step() {
    printf '\n$ trajeval %s\n' "$*"
    status=0
    trajeval "$@" || status=$?
    echo "exit status $status"
}

# Record the released agent, make goldens of its runs, and grade the same runs again for the baseline.
step gate --suite suite.yaml --run "python agent.py" --json result.json
step golden add result.json --all --policy policy.yaml
step gate --suite suite.yaml result.json --save baseline.json

# A worse release is stopped, and two refactors are not.
step gate --suite suite.yaml --baseline baseline.json --run "python agent.py --planner reckless"
step gate --suite suite.yaml --baseline baseline.json --run "python agent.py --planner reordered"
step gate --suite suite.yaml --baseline baseline.json --run "python agent.py --planner renamed" --policy policy-renamed.yaml
