/* Writing the copies of the user's config files that a Jail's git reads. */
#pragma once

#include "launcher/policy/git/named.h"

/* Inside, a folder of hooks that stop a commit for which the Jail lacks the settings. */
#define GIT_WITHHELD_PATH GIT_COPIES_PATH "/withheld"

typedef struct {
    Named named;
    GHashTable *places; /* a GitFile to where its copy is */
    GString *withheld;  /* includes that lead to those hooks */

    /* What has been seen. */
    bool signs;
    bool names_missing; /* GIT_MISSING_PATH */
} Copying;

/* Appends the copy of the user's @file, which may be NULL. Brings in what it includes and names. */
void git_copy_append(Copying *copying, const GitFile *file, GString *text);

/* The Jail reads a @repository's own config, so this only brings in what that includes and names.
 * Appends what must outrank it. Returns whether it chooses a program to sign with. */
bool git_copy_repository(Copying *copying, const GitRepository *repository, GString *overrides);
