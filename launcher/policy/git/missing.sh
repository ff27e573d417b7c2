#!/bin/sh
# Fails and says why, in the place of a hook or a command that the Jail does not have.
# shellcheck disable=SC2254
case $0$1 in
%%GIT_WITHHELD_PATH%%/*) echo "[slop] BLOCKED: the user's git has settings for this repository, such as an address, that no repository called for when the launch began. Ask the user to launch again, in this one." ;;
$0--secret) echo "[slop] BLOCKED: this command or pattern in the user's git config seems to hold a secret, so it stays outside the Jail. Ask the user to run it, or to move the secret out of it." ;;
*) printf '[slop] BLOCKED: the git hook %s lies outside the Jail, and a Jail could have chosen or written it. Ask the user to add its folder with --ro.\n' "$0"
esac >&2
exit 1
