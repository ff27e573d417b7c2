/* What the launcher has told the guard; jail/policy/conf-keys.h explains each field. It is read
 * at the start, and lasts; a grant only adds to its lists. A list ends with NULL, and a path that
 * was not given is NULL. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/scan-level.h"

typedef struct {
    const GString *text;
    const char *home, *project, *exchange, *git_directory, *git_layer, *store;
    const char *launch_dir; /* without one there is no Jail, and the guard only reports */
    const char **writable, **pinned, **locked, **covered, **autorun, **git_configs, **git_scripts;
    bool may_nest;
} GuardConf;

extern GuardConf guard_conf;

void guard_conf_init(const GString *text);

/* Adds the values of @key in @text, which must last, to one of the @lists above. Other threads may
 * be reading that. */
void guard_conf_extend(const char ***lists, const GString *text, const char *key);

/* Whether @path is, or lies in, one of a list of @trees. */
bool trees_hold(const char *const *trees, const char *path);
