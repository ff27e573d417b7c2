# shellcheck shell=sh disable=SC2154
# The git at the front of PATH. git.c puts a line before this, which sets $git and empties $seen.
# A masked file stays in `git status`, but is not added, stashed or cleaned. The guard keeps it out
# of the index for any other git. No hard link leads out of a git directory, which is a mount.
masked=%%LAUNCH_DIR_INSIDE%%%%LAUNCH_DIR_IGNORE%% both=/run/slop/git-ignore.$$
case " $* " in *' clone '*--local\ * | *' clone '*-l\ *)
    for word; do
        shift; set -- "$@" "$word"
        [ "$word" != clone ] || [ "$seen" ] || { seen=1; set -- "$@" --no-hardlinks; }
    done
esac
[ -s $masked ] && for word; do
    case $word in add | stage | stash | clean)
        own=$("$git" config --path core.excludesFile) ||
            own=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
        for list in "$own" $masked; do
            [ -f "$list" ] && while IFS= read -r line || [ "$line" ]; do
                printf '%s\n' "$line"
            done <"$list"
        done >$both
        exec "$git" -c core.excludesFile=$both "$@"
    esac
done
exec "$git" "$@"
