/* Limiting what the command can execute, with Landlock. That does not stop a file from being
 * mapped as a library; mounts/limits.h does, for all that a Jail can write. */
#pragma once

#include <stdbool.h>

/* Allows only the files at and below @paths, which end with NULL, and no memfd. One that
 * is not there is passed over. Returns false with errno set. */
bool programs_limit(char **paths);
