/* git in a Jail. Hooks and config make the host's git run programs, so they are read-only there,
 * and the directory that holds them cannot be moved. The guard does the rest; see
 * jail/guard/repositories.h. */
#pragma once

#include "jail/policy.h"
#include "launcher/exposure.h"

typedef struct {
    GString *config;
    char *ignore; /* the user's patterns, or NULL */
} GitSettings;

/* May use confined_call, so call it before any secret is loaded. */
GitSettings *git_settings_read(const Places *places, const Project *project, Exposure *exposure);
void git_settings_free(GitSettings *settings);

/* Creates an empty hooks directory or config file where one is missing, as git init would have:
 * only what exists can be made read-only. */
bool git_prepare(const Project *project, GError **error);

/* Adds the grant and the locks to @policy. Warns of what cannot be locked, or will not work. */
void git_guard(Policy *policy, const Project *project);

/* Gives the Jail those @settings, and a git that can propose changes to the config.
 * @program is the real git, or NULL. */
void git_equip(Policy *policy, const GitSettings *settings, const char *program);
