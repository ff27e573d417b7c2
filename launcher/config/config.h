/* One layer of configuration: the user's file, a project's slop.yaml, the one that --config names,
 * or a profile or an agent's or an Account's entry in one of those. Its members are the rows of
 * keys.h. Whether a file may be used is for trust.h to say. */
#pragma once

#include "launcher/agents/agent.h"
#include "launcher/config/types.h"

#define CONFIG_SIZE_MAX (1U << 20)
#define CONFIG_PATHS_MAX 200  /* in each list under "filesystem" */
#define CONFIG_TOOLS_MAX 1000 /* in each list */
#define CONFIG_PROJECT_FILE "slop.yaml"
#define ORIGIN_BUILT_IN "built in"
#define PROFILE_DEFAULT "default"
typedef enum {
    CONFIG_OF_USER,
    CONFIG_OF_PROJECT,
    CONFIG_NAMED,
} ConfigKind;

/* The name of an agent or a profile, which is looked up once both files are read. */
typedef struct {
    char *name;
    char *place; /* its file and line, as an error starts with them */
} Choice;

/* The C type for each type in keys.h. */
#define C_TYPE_SWITCH Switch
#define C_TYPE_NUMBER(least, most) unsigned
#define C_TYPE_HOSTS GPtrArray *
#define C_TYPE_PORTS GPtrArray *
#define C_TYPE_TEXT(type) char *
#define C_TYPE_LIST_OF(type, most) GPtrArray *
#define C_TYPE_OPTIONAL_LIST_OF(type, most) GPtrArray *
#define C_TYPE_OTHER(c_type, type) c_type

/* It owns its members. One that is not set is 0 or NULL, but a LIST_OF or a table is then empty. */
typedef struct {
    char *origin;    /* what a user would call this layer */
    bool is_agents;  /* it is an agent's entry */
    bool is_missing; /* there was no text */
#define MEMBER(member, type) C_TYPE_##type member;
#define BEGIN_STRUCT struct {
// NOLINTBEGIN(bugprone-macro-parentheses): it is a name
#define END_STRUCT(member)                                                                         \
    }                                                                                              \
    member;
// NOLINTEND(bugprone-macro-parentheses)
#include "launcher/config/keys.h"
} Config;

typedef enum {
    IN_USER = 1 << 0,
    IN_PROJECT = 1 << 1,
    IN_FILES = IN_USER | IN_PROJECT,
    IN_PROFILE = 1 << 2,
    IN_AGENT = 1 << 3,
    IN_ACCOUNT = 1 << 4,
} KeyPlace;

typedef enum {
    MERGE_NO_MEMBER, /* a section, or an alias */
    MERGE_LAST_WINS,
    MERGE_ADDS_UP,
    MERGE_CAPPED, /* the last wins, but no file loosens a profile that the command line names */
    MERGE_INTERSECTS,
    MERGE_BY_NAME,
} MergeRule;

/* A row of keys.h. Its trust, inherit and nested rules are in arrays of the same order, each in the
 * file that applies them. */
typedef struct {
    const char *name;
    size_t offset, size;   /* of its member */
    const ValueType *type; /* NULL for a section */
    unsigned where;
    MergeRule merge;
    const char *help;
} ConfigKey;

/* All of them, up to one with no name. */
extern const ConfigKey config_keys[];

#define CONFIG_SIZEOF(member) sizeof(__typeof__(((Config *)0)->member))
#define CONFIG_VALUE(config, key) ((void *)((const char *)(config) + (key)->offset))

/* An empty one. */
Config *config_new(const char *origin);

/* Sets @text, which the caller owns, to the bytes of the file; or to NULL if there is no such file
 * and it is not CONFIG_NAMED. A project's file is hostile, and is not reached through a link. */
bool config_read(const char *path, ConfigKind kind, GBytes **text, GError **error);

/* Opens nothing, so it can run confined. A NULL @text is empty. The caller owns the result. */
Config *config_parse(const char *path, ConfigKind kind, GBytes *text, const Places *places,
                     GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/* Both steps, for a file that needs no trust. */
Config *config_load(const char *path, ConfigKind kind, const Places *places, GError **error);

/* The built-in profiles, up to one with no name. Each is written as a user would write one. */
typedef struct {
    const char *name;
    const char *text; /* YAML; NULL for nothing */
} Profile;
extern const Profile profiles[];

/* The built-in profile @name, which the caller owns; or NULL. */
Config *config_new_for_profile(const char *name);

/* Makes it as if @config had not set @key. */
void config_unset(Config *config, const ConfigKey *key);

/* Appends the file's Accounts to the JSON array @list, for the broker. */
void config_list_accounts(const Config *config, json_t *list);

/* Whether the file lists the Account @name, or has no list. */
bool config_permits_account(const Config *config, const char *name);
