/* What a Jail is shown in the place of a masked file: a copy as env-file.h makes it, or else a file
 * that cannot be opened. Each is a file in the Jail's /.slop, which is mounted read-only on
 * the real one, and rewritten when that changes. Only the last three are for any thread. */
#pragma once

#include "jail/guard/calls.h"

/* Masks the host's @path, or brings its mask up to date. Returns false with errno set. */
bool masks_mount(const char *path, bool is_suspect);
void masks_remove(const char *path);

/* What the mask on @path holds, or NULL. The caller owns it. */
GString *masks_read(const char *path);

/* Whether @path is masked. The second is quick, and only knows that some file of its name was. */
bool masks_cover(const char *path);
bool masks_may_cover(const char *path);

/* Has a message if @call would write a masked file, which the kernel refuses. */
CallResult masks_explain(const JailCall *call);
