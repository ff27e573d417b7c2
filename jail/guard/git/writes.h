/* Writing a guarded git directory for the Jail, one checked call at a time. git's own ways of
 * writing pass, as do those of libgit2 and JGit. What would make the user's git run a program does
 * not, and no moment lies between the check and the write:
 *
 *   - A file whose content matters (a config, the index, HEAD) is never opened for the Jail. It is
 *     replaced by a rename, for which the guard checks the content and writes a copy.
 *   - Links, and pointers to other directories, cannot be made. Hooks are made elsewhere; see
 *     own.h.
 *   - The Jail never gets a folder's descriptor, and no folder can be renamed.
 *   - What belongs to a checkout that the Jail cannot write is left alone. */
#pragma once

#include "jail/guard/calls.h"

/* For every call. It is only made if its folder @is_read_only. */
CallResult git_writes_make(const JailCall *call, bool is_read_only);

/* Once the Jail has ended: removes the locks that its gits have left, and reports their own
 * hooks, and what they did not sign. */
void git_writes_finish(void);
