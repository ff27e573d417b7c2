/* The settings that an agent has without slop do not reach its Jail. With the shared login, a
 * provider that only they name refuses the launch, as an exported one does. */
#pragma once

#include "launcher/agents/setup.h"

typedef struct {
    GPtrArray *rules;
    const char *path;
    const char *text;
} DroppedFile;

/* Checks the file @name of the user's against @rules. A key passes if the file of that name in the
 * Jail's state has it too, and so does a variable that the launch is given.
 *
 * @find takes a DroppedFile, and returns as settings_find does. It is NULL for JSON and .env. */
bool dropped_check(const Setup *setup, const char *name, const GPtrArray *rules, ConfinedWork *find,
                   GError **error);
