/* Carrying out the Steps of a mount plan that are not bubblewrap's. bubblewrap reads the whole
 * mount table again after each bind; with the kernel's newer calls a mount takes a tenth as long.
 *
 * No link is followed on the way to a target or to a pinned source, and each mount is attached
 * by descriptor, with its restrictions already set. */
#pragma once

#include "jail/policy.h"

typedef struct Tree Tree;

/* Opens all that @plan takes from the host, in a mount namespace where the caller may mount.
 * @etc is the path of its Etc. @plan must outlast the result, which is never freed: it is for a
 * process that then exits. */
Tree *tree_gather(const GPtrArray *plan, const char *etc, GError **error);

/* Puts it all in place in the caller's root, and makes that read-only. */
bool tree_plant(const Tree *tree, GError **error);
