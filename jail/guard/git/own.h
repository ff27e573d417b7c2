/* What a Jail has of git for itself alone: settings, as in layer.h, and hooks. They lie in the
 * agent's state, where the user's git never looks, and so last for that project and Account:
 *
 *     LAYER/global                over the global config
 *     LAYER/ID/config             ID is the git directory's host_identify text
 *              config.worktree
 *              hooks/, copied/    see hooks.h
 *
 * The Jail can write all of it, so it is only ever shown to the Jail. The caller holds the lock of
 * repositories.h. */
#pragma once

#include "jail/guard/calls.h"
#include "jail/guard/git/layer.h"

/* Whether the caller that sees this open @folder may change any of it. What an inner Jail set would
 * run in the outer one. */
bool git_own_is_open_to(int folder);

/* The path of @name for the git @directory; NULL while there is no LAYER. The caller owns it. */
char *git_own_path(const char *directory, const char *name);

/* Opens the folder @path, which is LAYER or lies in it. It is made if it is missing. */
int git_own_make_folder(const char *path);

/* The layer over the config at @path, which may be empty. The caller owns it. */
GString *git_own_read_layer(const char *path);

/* Keeps the layer of @split, and gives the result of the call that has changed it. */
CallResult git_own_store_layer(const char *path, const GitSplit *split);

/* Once the Jail has ended: names the keys that it has set, and not taken back. */
void git_own_report(void);

/* Before the Jail starts: lays its own over the global config that it has been given. */
void git_own_apply_global(void);

/* Whether @call locks or replaces a file of that name. This needs no lock. */
bool git_own_may_be_global(const JailCall *call);

/* Keeps what such a @call changes of that file, which it leaves to the kernel. */
CallResult git_own_note_global(const JailCall *call);
