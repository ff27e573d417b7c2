/* The launcher's side of slop-guard. */
#pragma once

#include "jail/jail.h"
#include "jail/sys/spawn.h"

/* An inner Jail's only keeps what is left beside the project. */
bool guarding_is_needed(const Policy *policy);

/* Starts it on its scan. Sets @init, which the caller owns, to init's channel to it. If @init is
 * NULL it only reports, and no Jail is needed. */
bool guarding_start(Helper *guard, const Policy *policy, const JailPrograms *programs,
                    int diagnostics, int *init, GError **error);

/* Starts one that only finishes what a dead one has left; see guard/journal.h. */
bool guarding_recover(Helper *guard, const Policy *policy, const JailPrograms *programs,
                      int diagnostics);

/* Adds the report in the file @fd to @survey. */
void guarding_read_report(int fd, Survey *survey);
