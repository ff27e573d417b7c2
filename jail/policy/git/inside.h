/* The files in a Jail through which the launcher's scripts for git and the guard tell each other
 * things. */
#pragma once

/* A program that fails and says why. It stands in for one that is not there, and for a command or a
 * pattern that holds a secret. */
#define GIT_MISSING_PATH "/.slop/libexec/git-missing"
#define GIT_WITHHOLDER GIT_MISSING_PATH " --secret"

/* If there are any: the repositories' configs whose includes and hooks the launcher has handled.
 * Each path has a line break before and after it. */
#define GIT_HANDLED_PATH "/.slop/git/handled"

/* In the launch directory: patterns for git that match the masked files, if there are any. */
#define LAUNCH_DIR_IGNORE "/git-ignore"

/* It exists once git has left a signature out. */
#define GIT_UNSIGNED_PATH "/run/slop/git-unsigned"
#define GIT_UNSIGNED_ADVICE                                                                        \
    "An ssh key signs through the ssh agent, with network.sshAgent. To sign commits afterwards, run outside: git rebase --force-rebase --gpg-sign BASE"
