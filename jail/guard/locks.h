/* An agent keeps its processes from changing one login at once with a lock: a folder that it makes
 * and removes. Where that lies in a place which no other Jail may share, the guard makes it count
 * for all of an Account's Jails. The mkdir fails with EEXIST while another's guard holds a lock on
 * GUARD_CONF_LOCK_FILE for it, and the agent tries again, as it would outside.
 *
 * This protects nothing from a Jail, which could as well destroy the login. */
#pragma once

#include "jail/guard/calls.h"

/* Refuses @call, or lets it go on. */
CallResult locks_judge(const JailCall *call);

/* Lets go of those whose time is over. Call it several times a second. */
void locks_expire(void);
