/* Paths that keep their mount kind. When the host puts another file in one's place, the kernel
 * drops the mount, and it is made again. */
#pragma once

#include "jail/guard/view.h"

/* The folders between @top and @path are pinned, unless @top is NULL. */
void kept_add(const char *path, MountKind mount_kind, const char *top);

/* Whether something of this @name, wherever it has appeared, may be one of them. */
bool kept_has_name(const char *name);

/* Whether @path is in or below one that is covered. */
bool kept_covers(const char *path);

bool kept_is_locked(const char *path);

/* Watches their folders, and mounts what is missing. */
void kept_restore(void);
