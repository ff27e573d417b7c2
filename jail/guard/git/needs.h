/* What a repository needs from outside the Jail: the includes, hooks and filters that its config
 * names, and the targets of the links in its git directory. git passes over what is missing, and
 * would commit with another address, or without a hook. So whoever uses a repository is told what
 * the Jail lacks of it, and is stopped if the result would depend on that.
 *
 * Two calls show that a repository is in use: the open of /dev/null with which every git starts,
 * and the creation of a lock file, which git's libraries make too. The repository is read then,
 * once, so it may lie where no scan goes.
 *
 * This protects nothing, and a caller can get round it. But it must not tell a Jail which files the
 * host has, so the host is asked only about what was named before the Jail had the repository. */
#pragma once

#include "jail/guard/calls.h"

/* Before the command starts. */
void git_needs_init(void);

/* Before the Jail gets @path, which must last. For the main thread. */
void git_needs_note_grant(const char *path);

/* Refuses @call, or has a message for its caller, or neither. */
CallResult git_needs_judge(const JailCall *call);

/* Where no call can be served: warns the user of the git @directory, whose checkout is @top. */
void git_needs_report(const char *directory, const char *top);
