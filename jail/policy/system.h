/* What every Jail has of the system: its programs and libraries, their databases, the files that
 * name users, groups and hosts, the parts of /sys that describe its processors, limits and granted
 * devices, and private /proc, /dev, /tmp and /run. It trusts the host's system files. For the rest
 * of /etc, see mounts/etc.h. */
#pragma once

#include <sys/stat.h>

#include "jail/policy/policy.h"

#define JAIL_HOST_NAME "slop"
#define NOBODY 65534

/* Adds to @plan what a linked program needs in order to start. */
void system_add_base(GPtrArray *plan);

/* Adds what no grant may replace. */
void system_add_steps(GPtrArray *plan, const Policy *policy);

/* Adds the rest. Some of these Steps may lie in others. */
void system_add_optional(GPtrArray *plan, const Policy *policy);

/* Whether the real @path is among the system's programs and libraries that every Jail has. */
bool system_holds(const char *path);

/* Whether every user may read a file, or list and enter a folder, of this @mode. */
bool system_mode_is_public(mode_t mode);

/* In a launch by root: the topmost file or folder, on the way to the real @path or at it, that is
 * not public. Otherwise NULL. The caller owns it. */
char *system_find_root_only(const char *path);
