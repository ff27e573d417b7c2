/* What the launcher does beside starting a Jail: it reads and changes what the helpers keep, and
 * starts confined programs of its own. */
#pragma once

#include "jail/guard/secrets/records.h"
#include "jail/guard/secrets/verdict.h"
#include "jail/guard/store.h"
#include "jail/mounts/etc.h"
#include "jail/mounts/remount.h"
#include "jail/net/outer/log.h"
#include "jail/start/changes.h"
#include "jail/start/failure.h"
#include "jail/start/signals.h"
#include "jail/sys/channel.h"
#include "jail/sys/http.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"
