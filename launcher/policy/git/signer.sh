#!/bin/sh
# git runs this whenever it would sign. If the real program cannot, git gets an empty signature,
# which it leaves out. git hides what this prints, so it writes to git's own stream.
# shellcheck disable=SC2034,SC2086
real=${0##*/git-}
case " $* " in
*' -Y sign '*)
    $real "$@" </dev/null && exit
    for file; do :; done; : >"$file.sig" ;;
*' -bsau '*)
    $real "$@" && exit
    while read -r line; do :; done; printf '\n[GNUPG:] SIG_CREATED \n' >&2 ;;
*) exec $real "$@"
esac
: >%%GIT_UNSIGNED_PATH%%
echo "[slop] This is NOT SIGNED, since the user's key stays outside the Jail. %%GIT_UNSIGNED_ADVICE%%" >>/proc/$PPID/fd/2
exit 0
