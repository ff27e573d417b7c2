/* A worktree of another Account's repository is that Account's too. The launcher hides those that
 * it knows. These are the others: ones that lie deep, and ones that the host makes later. */
#pragma once

#include <stdbool.h>

/* If @dot_git, which may have been set aside, is such a worktree's, covers that @at_start, and
 * returns true. Later it ends the launch, since the Jail may hold the folder open. */
bool worktrees_check(const char *dot_git, bool at_start);
