/* A manager that is started past the wrapper has the age too, so the guard mentions it: when the
 * command asks for new releases, or else when it writes its lockfile, or uv an index's page. */
#include "launcher/policy/packages/packages.h"

#include <string.h>

#include "launcher/policy/packages/uv-age.h"

/* Words end in a NUL, but npm puts spaces between them. A Jail chooses them, so no pattern may go
 * over them more than a few times. */
#define END "[\\0 ]"
#define WORD "[^\\0 ]++" END
#define OPTION "-|workspace\\0|global\\0"
#define OPTIONS "(?:(?:" OPTION ")[^\\0 ]*+" END "(?:(?!" OPTION "|run|exec)" WORD ")?){0,20}?"
#define INTERPRETER "(?:(?>[^\\0]*(?:node|python|ruby))[^/\\0]*+\\0" OPTIONS "(?:-m)?)?"
#define PROGRAM "(?>[^\\0]*/)?(?:%s)(?:-cli|-compile|-?[\\d.]{1,20})?(?:\\.[cm]?js|\\.exe)?" END
#define ASKS "(?!ci" END "|.*--(?:help|frozen-lockfile|immutable|no-index|offline)" END ")"
#define COMMAND INTERPRETER PROGRAM ASKS "(" OPTIONS "(?:%s)" END "|(?<=-compile\\0))?"
#define UNLESS "^" WRAPPER_NAME "\\n|" WRAPPED_VARIABLE "=%s\\0|\\Q%s\\E"

#define ADDS "add|up|update|upgrade|outdated|(?:i|install)" END "(?:-" WORD ")*+[^\\0 ]+"
#define UV_ADDS "add|pip\\0(?:install|compile|sync)|tool\\0(?:run|uvx|install|upgrade)"
#define WITH(option) "(?:pip\\0|tool\\0)?[a-z]++\\0" OPTIONS "(?:" option ")[^\\0]*"

static const struct {
    const char *manager, *programs, *verbs, *files;
    const char *noted_as; /* if not as the manager */
} managers[] = {
    {"npm", "npm|npx", ADDS, "package-lock.json", "unwrapped-npm"},
    {"pnpm", "pnpm|pnpx|pnx?", ADDS, "pnpm-lock.yaml"},
    {"yarn", "yarn", "add|up", "yarn.lock", "unwrapped-yarn"},
    {"bun", "bunx?", ADDS, "bun.lock"},
    {"pip", "pip", "install|download|wheel|lock|" WITH("-o|--outdated"), "pylock"},
    {"uv", "uv", UV_ADDS "|" WITH("-q?U|-P|--upgrade|--with|--outdated"), "uv.lock|.*rkyv",
     "unwrapped-uv"},
    {"poetry", "poetry", "add|lock|update|" WITH("--outdated"), "poetry.lock"},
    {"bundle", "bundler?", "add|lock|update|outdated", "Gemfile.lock"},
    {"deno", "deno", ADDS, "deno.lock"},
};

static bool
has_age(char **environment, const char *manager)
{
    if (g_str_equal(manager, "uv"))
        return g_environ_getenv(environment, UV_CUTOFF_VARIABLE) != NULL;
    if (g_str_equal(manager, "pip") &&
        is_among("pip", g_environ_getenv(environment, MIRRORED_VARIABLE)))
        return false; /* until it has started again, under the wrapper */
    return !age_is_replaced(environment, manager) &&
           (g_str_equal(manager, "npm") || /* it may be newer than the one on PATH */
            is_among(manager, g_environ_getenv(environment, AGED_VARIABLE)));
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
                        g_strdup_printf(COMMAND "\t" UNLESS "\t%s\t%s", managers[i].programs,
                                        managers[i].verbs, manager,
                                        strstr(said[0], AGE_LIFT) + strlen(AGE_LIFT),
                                        managers[i].files, said[0]));
    }
}
