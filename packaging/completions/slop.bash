# shellcheck shell=bash
# Completion for slop. `slop complete` knows the grammar.

_slop() {
    # bash splits words at "=", ":" and "@" too, so join those that have no space between them.
    local line=${COMP_LINE:0:COMP_POINT} words=() word rest
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        rest=${line#"${line%%[![:space:]]*}"}
        word=${rest:0:${#word}}
        if [[ $rest == "$line" && ${#words[@]} -gt 0 ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        line=${rest:${#word}}
    done

    local answer kept=${words[-1]%"$2"}
    mapfile -t answer < <(command slop complete -- "${words[@]:1}" </dev/null 2>/dev/null)
    COMPREPLY=()
    case ${answer[0]:-} in
    files) compopt -o default ;;
    programs)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    words)
        for word in "${answer[@]:1}"; do
            COMPREPLY+=("${word#"$kept"}")
        done
        ;;
    esac
}

complete -F _slop slop
