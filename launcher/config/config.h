/* One layer of configuration: the user's file, a project's slop.yaml, the one that --config names,
 * or a profile or an agent's entry in one of those. */
#pragma once

#include "launcher/agents/agent.h"
#include "launcher/config/filesystem.h"
#include "launcher/config/local-ai.h"
#include "launcher/config/network.h"
#include "launcher/config/providers.h"
#include "launcher/config/tools.h"
#include "launcher/config/variables.h"
#include "launcher/host/places.h"

#define CONFIG_SIZE_MAX (1U << 20)
#define CONFIG_PROJECT_FILE "slop.yaml"
#define ORIGIN_BUILT_IN "built in"

typedef enum {
    CONFIG_OF_USER,
    CONFIG_OF_PROJECT,
    CONFIG_NAMED,
} ConfigKind;

typedef enum {
    CONTEXT_FILE,
    CONTEXT_RULES,
    CONTEXT_SKILLS,
    CONTEXT_PARTS,
} ContextPart;

/* A name that is looked up once both files are read. */
typedef struct {
    char *name;
    char *place; /* its file and line, as an error starts with them */
} Choice;

/* What is not set is NULL, or 0. */
typedef struct {
    char *origin; /* what a user would call this layer */
    char *project_name;
    Choice agent;
    Choice profile;
    GHashTable *agents; /* these two hold Configs by name, and are never NULL */
    GHashTable *profiles;
    GPtrArray *accounts;
    char *default_account;
    NetworkBlock network;
    FilesystemBlock filesystem;
    GPtrArray *variables;         /* never NULL */
    char *context[CONTEXT_PARTS]; /* paths, as they were typed */
    Switch global_context;
    GHashTable *providers; /* by name; never NULL */
    char *bubblewrap;
    LocalAiBlock local_ai;
    ToolsBlock tools;
    Switch nesting;
    Switch supply_chain;

    /* An agent's entry. Its mounts, variables and hosts are where a file's are. */
    bool is_agents;
    struct {
        char *binary; /* these three as they were typed */
        char *directory;
        char *credential_file;
        GPtrArray *lightweight;
    } as_agent;
} Config;

/* An empty one. */
Config *config_new(const char *origin);

/* Sets @text, which the caller owns, to the bytes of the file; or to NULL if there is no such file
 * and it is not CONFIG_NAMED. A project's file is hostile, and is not reached through a link. */
bool config_read(const char *path, ConfigKind kind, GBytes **text, GError **error);

/* Opens nothing, so it can run confined. A NULL @text is an empty file. The caller owns the result.
 */
Config *config_parse(const char *path, ConfigKind kind, GBytes *text, const Places *places,
                     GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* Both steps, for a file that needs no trust. */
Config *config_load(const char *path, ConfigKind kind, const Places *places, GError **error);

/* Appends the file's Accounts to the JSON array @list, for the broker. */
void config_list_accounts(const Config *config, json_t *list);
