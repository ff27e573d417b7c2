/* What a launch has still to do, kept in the project's store, so that no kill and no closed
 * terminal loses it. Each launch holds a lock on one file, launch-N, in the form of sys/conf.h.
 * While the Jail runs it says what is to be disarmed at the end. After that it has the closing
 * report, until the launcher has shown that. The files are used again, so a full disk finds their
 * room taken. */
#pragma once

#include <unistd.h>

#include "jail/guard/git/disarm.h"

/* Takes a file. Finishes what launches that are gone have left, and reports what they had to say.
 */
void journal_open(void);

/* Ends the launch if it cannot be written. */
void journal_begin(const Baseline *baseline);

/* Likewise for a writable @tree that is granted now. What is older in it is the user's. */
void journal_add(const Baseline *baseline, const char *tree);

/* Disarms what has appeared since then. */
void journal_sweep(void);

/* Stores the report. Returns the file, for journal_mark_shown. */
int journal_end(void);

/* The launcher does this too. */
static inline bool
journal_mark_shown(int fd)
{
    return pwrite(fd, "", 1, 0) == 1;
}
