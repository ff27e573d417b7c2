/* The builder: a child of the launcher that completes a Jail's tree from outside, between init's
 * start and the command's. Nothing of the Jail's runs until it is done. It carries out the Steps
 * that are not bubblewrap's, which reads the whole mount table again after each bind and takes ten
 * times as long. Then it limits the Jail's programs, if the Policy does. In a launch by root, it
 * also hides what only root may read.
 *
 * It trusts the plan, and no path that a Jail could have written: no link is followed on the way to
 * a target or to a pinned source, and each mount is attached by descriptor, already restricted. */
#pragma once

#include "jail/policy/policy.h"
#include "jail/sys/spawn.h"

/* It gathers the mounts at once, waits for PACKET_ENTER, attaches them, and answers PACKET_READY.
 * @etc is the path of the launch's Etc, and @mounts is the Jail's namespace.
 *
 * A gathered mount gets nothing that is mounted on its source until it is attached. An inner Jail
 * would so miss a mask of the outer guard's for good: then the answer is PACKET_STALE, and the Jail
 * must not be used. */
bool builder_start(Helper *builder, const Policy *policy, const GPtrArray *plan, const char *etc,
                   int mounts, int diagnostics, GError **error);

/* For a Jail that runs already: the detached mount that it would have made for @grant, or -1. The
 * caller owns it. */
int builder_clone_grant(const Policy *policy, const Grant *grant, int mounts, GError **error);
