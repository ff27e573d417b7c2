/* What a Jail is shown in the place of a masked file: a copy as env_file_mask makes it, or else a
 * file that cannot be opened. Each is a file in the Jail's /.slop, which is mounted read-only on
 * the real one, and rewritten when that changes. Only the last three are for any thread. */
#pragma once

#include "jail/guard/calls.h"

/* A file of NAME=VALUE lines, such as .env or .npmrc, as a Jail is shown it: every name, the values
 * that are plainly harmless, and no comment. If it @is_suspect, some value is known to be a secret,
 * and only the shortest are kept. The caller owns the copy.
 *
 * Programs differ in how they read such a file. If it could be read so that a part of a value
 * passes for a name, this returns NULL, with the number of the @line in doubt. */
GString *env_file_mask(const GString *text, bool is_suspect, unsigned *line);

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
