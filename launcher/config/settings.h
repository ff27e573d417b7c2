/* The configuration of one launch, in layers: the profile, the agent's entries, the user's file,
 * the Account's entry, and the project's file, which is there only if it is trusted. Each key's row
 * in keys.h says how the layers merge, and reading a key against its rule aborts. Settings own
 * their layers. */
#pragma once

#include "launcher/config/cache.h"
#include "launcher/config/options.h"
#include "launcher/config/trust.h"

#define PROFILE_VARIABLE "SLOP_PROFILE"

typedef struct {
    Config *user;
    FolderCache cache; /* of that, after settings_load */
    Config *project;   /* empty if there is none */
    Config *built_in;  /* the profile, if it is one of those */
    char *named_file;  /* the absolute path that --config gave, or NULL */

    /* The result of layering. These point into the above, or into argv and the environment. */
    const Config *layers[8]; /* then NULL */
    const char *profile;
    const char *profile_origin;
    bool is_profile_named; /* by the flag or the variable, so no file loosens its modes */
    bool is_inner;         /* so the home is the outer Jail's, and no mode opens it */
    const char *project_name;
    const char *account; /* NULL leaves it to the registry's default */
    const char *account_origin;
    bool outranks_folders; /* that Account is not just the user's default */
    const char *client;    /* the Account that settings_use_account was given, or NULL */
} Settings;

/* The value of a member of Config whose rule is LAST_WINS. */
#define SETTING(settings, member)                                                                  \
    (settings_find_layer(settings, offsetof(Config, member), true)->member)

/* The last layer that sets a member, else the first. */
#define SETTING_LAYER(settings, member)                                                            \
    settings_find_layer(settings, offsetof(Config, member), false)
const Config *settings_find_layer(const Settings *settings, size_t offset, bool for_value);

typedef struct {
    const void *value;
    const Config *layer; /* which has its origin */
    unsigned layer_index, next;
} SettingItem;

/* A loop over the list @member of all layers, whose rule is ADDS_UP. Declares @item. */
#define SETTING_EACH(settings, member, item)                                                       \
    for (SettingItem item = {0}; settings_next_item(settings, offsetof(Config, member), &(item));)
bool settings_next_item(const Settings *settings, size_t offset, SettingItem *item);

/* Refuses a project's file that is not trusted, unless @prompt has the user trust it. */
Settings *settings_load(const Places *places, const Project *project, const Options *options,
                        const TrustPrompt *prompt, GError **error);
/* For a verb that also works outside any project. It has no project's name. */
Settings *settings_load_here(const Places *places, const Options *options,
                             const TrustPrompt *prompt, GError **error);
/* Takes both files. @project and @options may be NULL. */
Settings *settings_new(Config *user, Config *own, const Project *project, const Options *options,
                       GError **error);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* Whether a file here has @name as a word. It needs no trust, and says nothing. */
bool settings_mention(const Places *places, const Options *options, const char *name);

/* The agent called @name, built in or defined; or NULL with @error naming the known ones. */
const Agent *settings_find_agent(const Settings *settings, const char *name, GError **error);
/* Adds the layers that define or amend @agent. Call it once. */
void settings_use_agent(Settings *settings, const Agent *agent);
/* Adds the entry of the Account @name, if it has one. Call it once. */
void settings_use_account(Settings *settings, const char *name);

/* These set @origin, unless it is NULL, to where the mode comes from. */
FilesMode settings_files_mode(const Settings *settings, const char **origin);
NetworkMode settings_network_mode(const Settings *settings, const char **origin);

/* Adds "named", "declared", and "permitted" if the files limit the Accounts, to the broker's
 * @request. */
void settings_tell_accounts(const Settings *settings, json_t *request);

/* Sets @list, which the caller owns, to the Endpoints: the project's, else the user's, else the
 * usual one. It is NULL unless localAi is enabled or, with @unless_off, not mentioned. */
bool settings_get_endpoints(const Settings *settings, bool unless_off, GPtrArray **list,
                            GError **error);
