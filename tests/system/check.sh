# shellcheck shell=bash
# Assertions, for scripts on the host and in guests.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# check WHAT COMMAND...
check() {
    "${@:2}" || fail "$1"
    echo "ok: $1"
}

# same WHAT EXPECTED ACTUAL. Two empty values prove nothing, so they fail.
same() {
    [[ $2 && $2 == "$3" ]] || fail "$1: $(diff <(echo "$2") <(echo "$3") || true)"
    echo "ok: $1"
}

# eventually WHAT COMMAND...
eventually() {
    local deadline=$((SECONDS + 120))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "timed out: $1"
        sleep 0.3
    done
    echo "ok: $1"
}

# prints EXPECTED COMMAND...
prints() { [[ $("${@:2}") == "$1" ]]; }

exists() { compgen -G "$1" >/dev/null; }
