/* One configuration file: the user's, a project's slop.yaml, or the one that --config names. */
#pragma once

#include "launcher/agent.h"
#include "launcher/config/filesystem.h"
#include "launcher/config/local-ai.h"
#include "launcher/config/network.h"
#include "launcher/config/variables.h"
#include "launcher/places.h"

#define CONFIG_SIZE_MAX (1U << 20)
#define CONFIG_PROJECT_FILE "slop.yaml"

typedef enum {
    CONFIG_OF_USER,
    CONFIG_OF_PROJECT,
    CONFIG_NAMED,
} ConfigKind;

/* A provider that the user describes. */
typedef struct {
    char *variable;
    GStrv hosts;
} OwnProvider;

typedef enum {
    CONTEXT_FILE,
    CONTEXT_RULES,
    CONTEXT_SKILLS,
    CONTEXT_PARTS,
} ContextPart;

/* What is not set is NULL. */
typedef struct {
    char *project_name;
    const Agent *agent;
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
} Config;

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
