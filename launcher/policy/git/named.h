/* Bringing into the Jail the files that git's settings name: hooks, scripts, lists of patterns.
 * A setting that a Jail could have written chooses no mount. */
#pragma once

#include "launcher/host/toolchain.h"
#include "launcher/policy/git/settings.h"

typedef struct {
    const GitSettings *settings;
    Toolchain toolchain;
    GPtrArray *texts; /* Links: files that the Jail is to have, unless it has the real ones */
    GPtrArray *hooks; /* folders of them */
} NamedFiles;

/* Brings in what @entry of @file names, from the checkout @top. */
void git_named_bring(NamedFiles *named, const GitFile *file, const GitEntry *entry,
                     const char *top);

/* Whether @file may bring in the one at @path. If not, the user is told. */
bool git_named_may_choose(const NamedFiles *named, const GitFile *file, const char *path);

/* Whether a text can be put at @path, where the Jail then has no real file. */
bool git_named_has_room(const NamedFiles *named, const char *path);

/* A copy of the user's file at @path, to be found at @target; unless it has a secret. */
void git_named_copy(NamedFiles *named, const char *path, const char *target);

/* Places the texts, once all is granted. A hook that the Jail lacks, and that git would pass over,
 * gets one that fails in its place. Returns whether any did. */
bool git_named_finish(NamedFiles *named);
