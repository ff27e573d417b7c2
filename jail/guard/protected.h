/* The host's paths that stay pinned, locked or covered for the whole launch. When the host puts
 * another file in one's place, the kernel drops the mount, and it is made again. Paths are added
 * only before the Jail sees them. */
#pragma once

#include "jail/guard/view.h"

/* Adds those that guard_conf names. No other path is ever covered. */
void protected_init(void);

/* Adds what has been named there since. */
void protected_add_named(void);

/* The folders between the top of its @view and @path are pinned, unless @view is NULL. */
void protected_add(const char *path, MountKind mount_kind, const View *view);

/* Whether something of this @name, wherever it has appeared, may be one of them. */
bool protected_has_name(const char *name);

/* Whether @path is in or below one that is covered. */
bool protected_covers(const char *path);

bool protected_is_locked(const char *path);

/* Watches their folders, and mounts what is missing. */
void protected_restore(void);
