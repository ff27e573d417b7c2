/* A manager that is started past the wrapper has the age too, so the guard mentions it: when the
 * command may choose releases, or else when it writes its lockfile or keeps an index's page. */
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
#define ASKS "(?!.*--(?:help|immutable|no-index|offline)" END "%s)"
#define NO_VERB "(?<=-compile\\0|pnpx\\0|pnx\\0)|%s(?:(?!-v|--version)-" WORD ")*+$"
#define COMMAND INTERPRETER PROGRAM ASKS "(" OPTIONS "(?:%s)" END "|" NO_VERB ")?"
#define UNLESS "^" WRAPPER_NAME "\\n|" WRAPPED_VARIABLE "=%s\\0|\\Q%s\\E"

#define ADDS "i|install|it|add|up|update|upgrade|outdated|dedupe|dlx|create"
#define FROZEN "|ci" END "|.*--frozen(?:-lockfile)?" END
#define UV_ADDS "add|pip\\0(?:install|compile|sync)|tool\\0(?:run|uvx|install|upgrade)"
#define WITH(option) "(?:pip\\0|tool\\0)?[a-z]++\\0" OPTIONS "(?:" option ")[^\\0]*"

static const struct {
    const char *manager, *programs, *verbs, *files;
    const char *noted_as; /* if not as the manager */
} managers[] = {
    {"npm", "npm|npx", ADDS, "package-lock.json|[0-9a-f]{60}$", "unwrapped-npm"},
    {"pnpm", "pnpm|pnpx|pnx?", ADDS "|ci|fetch", "pnpm-lock.yaml"},
    {"yarn", "yarn", "install|add|up|dlx|create", "yarn.lock", "unwrapped-yarn"},
    {"bun", "bunx?", ADDS, "bun.lock|.*\\.npm"},
    {"pip", "pip", "install|download|wheel|lock|" WITH("-o|--outdated"), "pylock"},
    {"uv", "uv", UV_ADDS "|" WITH("-q?U|-P|--upgrade|--with|--outdated"), "uv.lock|.*rkyv",
     "unwrapped-uv"},
    {"poetry", "poetry", "add|install|sync|lock|update|" WITH("--outdated"), "poetry.lock"},
    {"bundle", "bundler?", "add|install|lock|update|outdated", "Gemfile.lock"},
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
        bool ages_locked = g_str_equal(manager, "pnpm");
        bool needs_no_verb = is_among(manager, "yarn bundle");
        g_ptr_array_add(policy->guard.hints,
                        g_strdup_printf(COMMAND "\t" UNLESS "\t%s\t%s", managers[i].programs,
                                        ages_locked ? "" : FROZEN, managers[i].verbs,
                                        needs_no_verb ? "" : "(?!)", manager,
                                        strstr(said[0], AGE_LIFT) + strlen(AGE_LIFT),
                                        managers[i].files, said[0]));
    }
}
