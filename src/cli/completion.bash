# Bash completion for onelock. It never contacts a store.
# shellcheck shell=bash

# The subcommands of the group $1, or the top-level ones if $1 is empty.
_onelock_subcommands() {
    case $1 in
    "") echo run once schedule runs check acquire extend release forget status ls top metrics break doctor jobs schema rows ;;
    jobs) echo add work ls show retry cancel purge pause resume ;;
    rows) echo add ls enable disable ;;
    esac
}

_onelock_options() {
    local waiting="--nonblock --wait --conflict-exit-code"
    local holding="--ttl --max-hold --grace --label --key --command --pass-store"
    echo --store --verbose --help
    case $1 in
    "") echo --version ;;
    run) echo "$waiting $holding" --shared --permits --on-loss --reentrant --reload ;;
    once) echo "$waiting $holding" --keep --every --fingerprint --at-most-once --cron --tz --attempts ;;
    schedule) echo "$holding" --cron --tz --attempts ;;
    acquire) echo "$waiting" --for --shared --permits --label --key --json ;;
    extend) echo --for ;;
    check) echo --succeeded-within ;;
    ls | break) echo --json --force ;;
    doctor) echo --json --ttl ;;
    "jobs add") echo --json --stdin --lines --delay --priority --unique --key --attempts --time-limit ;;
    "jobs work")
        echo --workers --drain --ttl --grace --attempts --retry-delay --time-limit --keep --name
        echo --strict --argument --newline --quiet --pass-store
        ;;
    "jobs ls" | "jobs retry" | "jobs cancel" | "jobs purge") echo --json --state --type ;;
    "rows add") echo --remark --stripes ;;
    "rows enable" | "rows disable") echo --stripes ;;
    forget | status | runs | "jobs "* | "rows ls") echo --json ;;
    esac
}

_onelock_takes_value() {
    case $1 in
    --nonblock | --nb | --shared | --exclusive | --at-most-once | --stdin | --lines | --drain) false ;;
    --nonblocking | --close | --reentrant | --reload | --pass-store | --strict | --argument | --newline | --quiet) false ;;
    --json | --force | --verbose | --help | --version | --*=*) false ;;
    --?*) true ;;
    *) [[ $1 =~ ^-[nsxeoqfv]*[wEkc]$ ]] ;;
    esac
}

_onelock_values() {
    case $1 in
    --on-loss) echo stop warn ;;
    --state) echo waiting running "done" failed cancelled any ;;
    --store)
        echo {memory,file,redis,rediss,redis+sentinel,redis+cluster,mysql,postgres,zookeeper,etcd,memcached,memcacheds}://
        ;;
    esac
}

# Offers those of the words $2 that start with $1. Readline replaces only what follows a colon.
_onelock_offer() {
    local word kept=
    [[ $1 == *:* && ${COMP_WORDBREAKS-:} == *:* ]] && kept=${1%:*}:
    for word in $2; do
        [[ $word == "$1"* ]] && COMPREPLY+=("${word#"$kept"}")
    done
    [[ ${COMPREPLY[0]-} == *// ]] && compopt -o nospace 2>/dev/null
    return 0
}

# Completes the command that starts at COMP_WORDS[$1], as if it had been typed without onelock.
_onelock_wrapped_command() {
    if declare -F _comp_command_offset >/dev/null; then
        _comp_command_offset "$1"
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
    else
        compopt -o default 2>/dev/null
    fi
}

_onelock() {
    local IFS=$' \t\n' words=() dashes=0 i
    COMPREPLY=()
    # Bash splits words at = and :, which are common in keys and URLs.
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ ${COMP_WORDS[i]-} =~ ^[=:@]+$ || ${COMP_WORDS[i - 1]} =~ ^[=:@]+$ ]]; then
            words[-1]+=${COMP_WORDS[i]-}
        elif [[ ${COMP_WORDS[i]-} == -- ]] && ((i < COMP_CWORD)); then
            dashes=$i
            words+=(--)
            break
        else
            words+=("${COMP_WORDS[i]-}")
        fi
    done

    local current=${words[-1]} subcommand='' option='' word
    for word in "${words[@]:0:${#words[@]}-1}"; do
        if [[ $option ]]; then
            option=
        elif _onelock_takes_value "$word"; then
            option=$word
        elif [[ " $(_onelock_subcommands "$subcommand") " == *" $word "* ]]; then
            subcommand=${subcommand:+$subcommand }$word
        fi
    done

    if ((dashes)); then
        case $subcommand in
        run | once | schedule | "jobs work") _onelock_wrapped_command $((dashes + 1)) ;;
        esac
    elif [[ $option ]]; then
        _onelock_offer "$current" "$(_onelock_values "$option")"
    elif [[ $current == --*=* ]]; then
        _onelock_offer "${current#*=}" "$(_onelock_values "${current%%=*}")"
    elif [[ $current == -* ]]; then
        _onelock_offer "$current" "$(_onelock_options "$subcommand")"
    else
        _onelock_offer "$current" "$(_onelock_subcommands "$subcommand")"
    fi
}

complete -F _onelock onelock
