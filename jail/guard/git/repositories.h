/* Keeping a Jail from giving the user's git a program to run.
 *
 * Each repository that is there at the start is guarded; see directory.h. One that the Jail
 * makes is its own to use, and is disarmed when the launch ends; see disarm.h. But the user's git
 * goes into some checkouts by itself: the project, and what its index has as submodules. A
 * repository that appears in one of those is disarmed at once, and guarded from then on. */
#pragma once

#include "jail/guard/calls.h"
#include "jail/guard/git/disarm.h"
#include "jail/guard/watch.h"

/* Of all that the guard knows of git. The functions here take it themselves. */
GRecMutexLocker *repositories_lock(void);

void repositories_init(void);

/* Notes a .git, or the HEAD of a bare repository, that was there @at_start or has appeared. */
void repositories_note(const char *path, bool at_start);

/* Ends the start: guards those that were noted, and reports the configs that have tokens. Without a
 * Jail it only reports. */
const Baseline *repositories_protect(void);

/* The same for those that were noted since, in a tree that the Jail is about to be granted. */
const Baseline *repositories_protect_added(void);

/* Whether a change in a folder that is watched for git calls for the next. */
bool repositories_need_check(const Change *change);

/* Whether one may change unheard, so that only time calls for it. */
bool repositories_need_polling(void);

/* Disarms what has appeared, and protects again what has been replaced. */
void repositories_check(void);

/* Before the index in @directory comes to have these submodules. Returns that index's checkout, or
 * NULL if none is known. The caller owns it. */
char *repositories_enter_submodules(const char *directory, const GPtrArray *names);

/* Before a call in a folder that the Jail can write. Returns whether that has changed the mounts.
 */
bool repositories_prepare(const JailCall *call);

/* Before a @tree is added in which the Jail can write nothing so far. What was known there has been
 * deleted, and what has taken its place is the user's. */
void repositories_forget(const char *tree);
