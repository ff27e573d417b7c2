/* The values in an agent's settings: which are secrets, and which name a path. */
#pragma once

#include "launcher/agents/agent.h"
#include "launcher/host/formats/formats.h"

/* What stands for a secret value. */
#define VALUE_MASKED "slop-masked"

/* The names of the tables whose members are variables, and of those that are headers. */
#define VALUE_VARIABLES "env environment set"
#define VALUE_HEADERS "headers http_headers query_params"

#define VALUE_SCRIPTS "*.sh *.bash *.zsh *.py *.js *.[cm]js *.ts *.[cm]ts *.rb *.pl *.jq *.awk"

/* The names of the values, and of the tables, that hold names of variables. */
#define VALUE_NAMES "*env_var env_vars env_key env_http_headers"

/* The names of the lists of commands that need no question. */
#define VALUE_ALLOWED "allow allowed allowedTools"

/* Masks the secrets in the @tree of a @part. A restriction is taken for one only if it holds a
 * provider's token. */
void personal_mask_secrets(json_t *tree, const Part *part);

/* @is_whole says that all of the file or folder is needed, and not only a script. @path is
 * absolute, and need not exist. */
typedef void PathFound(const Spot *spot, const char *path, bool is_whole, void *data);

/* Calls @found for each path that @tree names, but for those in restrictions. Makes those absolute
 * that start at the settings' @folder, since the Jail has them in another. */
void personal_find_paths(json_t *tree, const Part *part, const char *folder, const char *home,
                         PathFound *found, void *data);

/* The absolute paths among the words of a command or a text, with @home for its usual spellings.
 * The caller owns them. */
GStrv personal_list_paths(const char *text, const char *home);

/* What the Markdown @text at @path imports with "@", as absolute paths. Without a @path, only those
 * that are not relative. The caller owns them. */
GStrv personal_list_imports(const char *text, const char *path, const char *home);
