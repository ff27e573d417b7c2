/* The bound folders that are closed to a Jail of some @accounts. One is open only if it is bound to
 * all of those, and they are not none. An open one may lie in a closed one, and the reverse. */
#pragma once

#include "launcher/config/folders.h"

/* Whether the real @path lies in one. */
bool closed_holds(const Folders *folders, const GPtrArray *accounts, const char *path);

/* The folder that keeps @path from the Jail, or NULL. That is the one that it lies in;
 * or one that lies in it, and cannot be hidden whole since it holds an open one. */
const BoundFolder *closed_find(const Folders *folders, const GPtrArray *accounts, const char *path);

/* Adds all that is to be hidden from the Jail. The paths last as long as the user's Settings. */
void closed_list(const Folders *folders, const GPtrArray *accounts, PathSet *paths);
