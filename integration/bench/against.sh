#!/usr/bin/env bash
# Builds the benchmark with an earlier commit's library as one more contender, in the same process:
#
#   integration/bench/against.sh b49d9be /tmp/bench   # release 2
#   /tmp/bench -run '^win-512$'
set -euo pipefail
(($# == 2)) || { echo "usage: $0 COMMIT PROGRAM" >&2; exit 2; }
bench=$(cd "$(dirname "$0")" && pwd)
root=$(git -C "$bench" rev-parse --show-toplevel)
program=$(realpath -m "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One build cannot hold two versions of a module, so the earlier one gets another name.
mkdir "$work/earlier"
git -C "$root" archive "$1" | tar -x -C "$work/earlier"
module=$(cd "$root" && go list -m)
find "$work/earlier" \( -name '*.go' -o -name go.mod \) -exec sed -i "s|$module|earlier|" {} +

cp "$bench"/../go.{mod,sum} "$work"
printf '{"Replace": {"%s/earlier.go": "%s/testdata/earlier.go"}}' "$bench" "$bench" >"$work/overlay.json"
cd "$bench"
go mod edit -require earlier@v0.0.0 -replace "earlier=$work/earlier" "$work/go.mod"
go build -modfile "$work/go.mod" -overlay "$work/overlay.json" -o "$program" .
