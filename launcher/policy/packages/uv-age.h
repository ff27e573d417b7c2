/* uv's release age, as far as the launcher and the wrapper share it.
 *
 * uv writes `exclude-newer` into uv.lock, and `--locked` then refuses that on one side of the Jail.
 * It does not write an index's own `exclude-newer`, which it takes from the first entry with that
 * address. So the age is an entry at the front, from which no package is asked by itself.
 *
 * A project's indexes come before any entry in the user's file, and only the wrapper can change
 * that. A uv that is started past it has the cutoff that uv's own tests use: a variable, which
 * holds wherever no `exclude-newer` does and is not recorded. uv promises nothing of it, so the
 * launcher checks the outcome when the Jail has ended.
 *
 * A lockfile and a cache are a Jail's bytes. They are only searched, for names and times. */
#pragma once

#include <dirent.h>

#include "launcher/host/formats/formats.h"
#include "launcher/policy/packages/notes.h"

#define PYPI "https://pypi.org/simple"
#define UV_OWN "exclude-newer"
#define UV_ENTRY "slop-age-" /* the start of its name */
#define UV_CUTOFF_VARIABLE "UV_INTERNAL__TEST_AVAILABLE_VERSION_CUTOFF"
#define UV_OLD_CUTOFF_VARIABLE "UV_TEST_AVAILABLE_VERSION_CUTOFF" /* its name from 0.11.7 on */

/* Adds an entry to @tree, unless that gives @url an age or says that it is a plain list. */
void uv_age_index(json_t *tree, const char *url);

/* Whether an @index of uv's settings is such an entry. */
bool uv_is_entry(const json_t *index);

/* Adds one for each index in the user's @tree, and for PyPI unless there @is_mirror. An entry would
 * outrank the @project's own age; and a uv that has any entry takes a lockfile for stale if that
 * names another index. */
void uv_age_users_indexes(json_t *tree, const char *project, bool is_mirror);

/* The packages in the text of a @lock that have a file younger than the age: an object with the
 * time of each one's last upload. The caller owns it. */
json_t *uv_find_young(const char *lock);

/* If the lockfile at @path has changed in the launch whose UV_CUTOFF_VARIABLE is @cutoff: those of
 * the @young that uv's @cache shows it looked up then. Either may be NULL. The caller owns it. */
json_t *uv_find_looked_up(const json_t *young, const char *path, DIR *cache, const char *cutoff);

/* Adds to @found the notes for what is amiss in the uv.lock in @folder, after a launch that left
 * @notes, and had the user's @tree, that @cutoff, and uv's cache at @cache. */
void uv_check_lock(GString *found, const char *folder, const char *notes, const json_t *tree,
                   const char *cutoff, const char *cache);
