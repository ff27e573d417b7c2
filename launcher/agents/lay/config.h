/* slop-lay puts the user's own set-up into an agent's state directory, beneath what was changed
 * there, before the command starts. It runs in the Jail, which can write all that it reads and
 * writes. It then lasts as long as the command: it puts back a restriction which is taken
 * out, and says in the end what was changed for this project alone.
 *
 * Its configuration is a JSON object, whose paths are percent-encoded:
 *
 *   state, agent  the state directory, and whose it is
 *   scope         for whom a change there holds, in words
 *   settings      an array of objects:
 *     file          a JSON or TOML file
 *     values        what the user's own has
 *     restrictions  the part of those that is always there
 *     frozen        patterns of keys that hold the user's values and no others. Optional.
 *     keys          likewise of the only ones that are settings. Optional.
 *   rules         [{folder, files, isFrozen}]: names and texts of files that are always there. In a
 *                 frozen folder, another file that allows anything is set aside.
 *   links         [[path, source, isCopied]]: a link to @source, or a copy of it; for a folder, of
 * each entry folders       those in which the user might add to the set-up
 *
 * LAY_RECORD has the values that were last laid in each file, the file as it was before slop
 * first wrote it, and the configuration of the newest launch. */
#pragma once

#include "jail/policy.h"

#define LAY_PATH POLICY_LIBEXEC_PATH "/slop-lay"
#define LAY_CONFIG_PATH "/.slop/lay.json"
#define LAY_RECORD ".slop-setup"     /* in the state directory */
#define LAY_COPIES "/run/slop/setup" /* each agent's copy is the folder of its name in here */
