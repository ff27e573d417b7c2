/* A manager that is started past the wrapper has the age too, so the guard mentions it: when the
 * command asks for new releases, or else when it writes its lockfile. */
#include "launcher/policy/packages/packages.h"

#include <string.h>

#include "launcher/policy/packages/uv-age.h"

/* Words end in a NUL, but for npm, which puts spaces between them. */
#define WORD "[^\\0 ]+[\\0 ]"
#define INTERPRETER "(?:[^\\0]*(?:node|python|ruby)[^/\\0]*\\0(?:-[^\\0]*\\0)*)?"
#define PROGRAM INTERPRETER "(?:[^\\0]*/)?(?:%s)(?:[\\d.-][\\w.-]*)?[\\0 ]"
#define VERB "(?:add|up|update|upgrade|outdated|compile|download|wheel|tool)[\\0 ]"
#define NAMES_ONE "(?:i|install)[\\0 ](?:" WORD ")*?[^-\\0 ]"
#define OPTION "(?:run\\0(?:-" WORD ")*?)?(?:-\\w*U\\0|--upgrade|--with|--outdated)"
#define CHOOSES "(?:(?!run|exec|test|x[\\0 ])" WORD ")*?(?:" VERB "|" NAMES_ONE "|" OPTION ")"
#define ASKS_NOTHING "[\\0 ](ci|--frozen-lockfile|--immutable|--help|--no-index|--offline)[\\0 ]"

static const struct {
    const char *manager;
    const char *programs;
    const char *lock;
    const char *noted_as; /* if not as the manager */
} managers[] = {
    {"npm", "npm|npx", "package-lock.json", "unwrapped-npm"},
    {"pnpm", "pnpm", "pnpm-lock.yaml"},
    {"yarn", "yarn", "yarn.lock", "unwrapped-yarn"},
    {"bun", "bunx?", "bun.lock"},
    {"pip", "pip", "pylock.toml"},
    {"uv", "uv", "uv.lock", "unwrapped-uv"},
    {"poetry", "poetry", "poetry.lock"},
    {"bundle", "bundler?", "Gemfile.lock"},
    {"deno", "deno", "deno.lock"},
};

static bool
has_age(char **environment, const char *manager)
{
    if (g_str_equal(manager, "uv"))
        return g_environ_getenv(environment, UV_CUTOFF_VARIABLE) != NULL;
    if (g_str_equal(manager, "pip") &&
        is_among("pip", g_environ_getenv(environment, MIRRORED_VARIABLE)))
        return false;                     /* until it has started again, under the wrapper */
    return g_str_equal(manager, "npm") || /* it may be newer than the one on PATH */
           is_among(manager, g_environ_getenv(environment, AGED_VARIABLE));
}

void
unwrapped_add_hints(Policy *policy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(managers); i++) {
        const char *manager = managers[i].manager, *noted_as = managers[i].noted_as;
        if (!has_age(policy->environment, manager))
            continue;
        g_autofree char *line =
            g_strdup_printf(TOPIC_AGE " %s - ", noted_as != NULL ? noted_as : manager);
        g_auto(GStrv) said = notes_explain(line, "", NULL, true);
        g_ptr_array_add(policy->guard.hints,
                        g_strdup_printf(PROGRAM "(" CHOOSES ")?\t^" WRAPPER_NAME "\\n|" ASKS_NOTHING
                                                "|" WRAPPED_VARIABLE "=%s\\0|\\Q%s\\E\t%s\t%s",
                                        managers[i].programs, manager,
                                        strstr(said[0], AGE_LIFT) + strlen(AGE_LIFT),
                                        managers[i].lock, said[0]));
    }
}
