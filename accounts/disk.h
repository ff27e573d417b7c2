/* Why a disk takes no write, and what the user can do about it. */
#pragma once

/* The errno that keeps the file at @path from being changed, or one beside it from being made; or
 * 0. It does not open @path, which would drop this process's locks on it. */
int disk_find_obstacle(const char *path);

/* @message, and after it the next step if it ends in a fault of the disk, as "%m" spells one. The
 * caller owns the result. */
char *disk_advise(const char *message);
