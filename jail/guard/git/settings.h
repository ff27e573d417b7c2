/* Judging a git config that a Jail has written, by the lists of policy/git/keys.h. */
#pragma once

#include "jail/policy/git/config.h"

#define GIT_SETTINGS_MAX 10000 /* keys in such a file */

typedef struct {
    const char *directory; /* the git directory that has the file */
    const char *top;       /* where relative addresses start */
    bool is_fixed; /* it is the project's own, or a submodule's that the Jail did not make */
    bool is_submodule;
} ConfigPlace;

/* Whether a Jail may write @entry to the real file. */
bool git_settings_may_hold(const ConfigPlace *place, const GitEntry *entry);

/* The first key that a Jail may not change, and that differs; or NULL. The caller owns it. */
char *git_settings_find_refused(const ConfigPlace *place, const GPtrArray *before,
                                const GPtrArray *after);

/* Reports each remote of the git @directory that has got another address, and each of the user's
 * that is gone. */
void git_settings_report_remotes(const char *directory, const GPtrArray *before,
                                 const GPtrArray *after);

/* A config with those of the @entries that a Jail may set; NULL if that is all of them. The caller
 * owns it. */
GString *git_settings_clean(const ConfigPlace *place, const GPtrArray *entries);
