/* The configuration of one launch: the user's file, then the project's, then the command line.
 * Hosts add up, lists of Accounts intersect, and of single values the last one wins. */
#pragma once

#include "accounts/project.h"
#include "launcher/config/config.h"
#include "launcher/options.h"

typedef struct {
    Config *user;
    Config *project;  /* empty if there is none */
    char *named_file; /* the absolute path that --config gave, or NULL */

    /* The result of layering. These point into the above, or into argv and the environment. */
    const char *project_name;
    const Agent *agent;  /* what a bare slop starts, or NULL */
    const char *account; /* NULL leaves it to the registry's default */
} Settings;

/* Refuses a project's file that is not trusted, unless @may_ask and the user, asked, trusts it. */
Settings *settings_load(const Places *places, const Project *project, const Options *options,
                        bool may_ask, GError **error);
/* For a verb that also works outside any project. It asks nothing, and has no project's name. */
Settings *settings_load_here(const Places *places, const Options *options, GError **error);

/* The user's file alone, with these two chosen. They must outlive the result. */
Settings *settings_for_login(const Places *places, const char *account, const char *project_name,
                             GError **error);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* Adds "declared", and "permitted" if the files limit the Accounts, to the broker's @request. */
void settings_tell_accounts(const Settings *settings, json_t *request);

/* Sets @list, which the caller owns, to the Endpoints: the project's, else the user's, else the
 * usual one. It is NULL unless localAi is enabled or, with @unless_off, not mentioned. */
bool settings_get_endpoints(const Settings *settings, bool unless_off, GPtrArray **list,
                            GError **error);

/* The project's, unless that is unset. */
Switch settings_switch(Switch users, Switch projects);
