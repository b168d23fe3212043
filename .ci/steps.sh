# What .ci/run and .ci/full share. Each defines a function step_NAME for each of its steps.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/seckill
export GOWORK=off

# ./... stops at a nested module, so each module is visited by itself.
mapfile -t nested_modules < <(find . -mindepth 2 -name go.mod -not -path '*/testdata/*' -not -path '*/.*' -exec dirname {} + | sort)
modules=(. "${nested_modules[@]}")

# in_each ARRAY COMMAND... runs the command in each of the array's folders, and
# fails if it failed in any.
in_each() {
	local -n dirs=$1
	local dir status=0
	shift
	for dir in "${dirs[@]}"; do
		echo "--- $dir"
		(cd "$dir" && "$@") || status=1
	done
	return "$status"
}

# go test would vet every dependency again, for each kind of build, to repeat a part of the vet step.
go_test() { go test -vet=off -count=1 "$@"; }

# check_steps KNOWN NAME... exits unless each name is among the words of KNOWN.
check_steps() {
	local known=$1 step
	shift
	for step; do
		if [[ " $known " != *" $step "* ]]; then
			echo "no step is named $step; the steps are: $known" >&2
			exit 2
		fi
	done
}

# run_steps NAME... goes on after a failure, unless the install has failed, and ends with the time of each.
run_steps() {
	local step started result status=0 summary=()
	for step; do
		echo "=== $step"
		started=$SECONDS
		result=ok
		"step_$step" || result=FAILED status=1
		summary+=("$(printf '%-10s %-6s %4d s' "$step" "$result" $((SECONDS - started)))")
		echo "=== ${summary[-1]}"
		[[ $step == install && $result == FAILED ]] && break
	done
	echo
	printf '%s\n' "${summary[@]}"
	printf '%-17s %4d s\n' total "$SECONDS"
	return "$status"
}
