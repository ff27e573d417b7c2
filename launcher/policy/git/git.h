/* git in a Jail. The guard keeps it from being turned against the host; see
 * jail/guard/git/repositories.h. */
#pragma once

#include "launcher/host/exposure.h"

typedef struct GitSettings GitSettings; /* see settings.h */

/* May use confined_call, so call it before any secret is loaded. */
GitSettings *git_settings_read(const Places *places, const Project *project, Exposure *exposure);
void git_settings_free(GitSettings *settings);

/* An inner Jail has no guard. In a repository that the outer one does not guard, its hooks and its
 * config are locked, and so are first created empty where they are missing, as git init would have.
 */
bool git_prepare(const Places *places, const Project *project, GError **error);

/* Adds the grant and the locks to @policy. Warns of what will not work. */
void git_guard(Policy *policy, const Places *places, const Project *project);
