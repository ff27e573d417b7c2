#include "launcher/policy/packages/notes.h"

#include <string.h>

#include "jail/policy.h"

#define NAMES_MAX 200
#define PLAIN G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "@/._-"

#define SKIPPED "the install scripts of {} were skipped. To run them: "
#define UNPREPARED "{}, from git, was installed without running its scripts. To run them: "
#define PASSES " releases younger than " G_STRINGIFY(AGE_DAYS) " days. " AGE_LIFT
#define UNDATED "an index gives no upload times, so "
#define NO_AGE " may take releases of any age. To hold them back: "
#define UV_OWN_AGE "exclude-newer = \"" G_STRINGIFY(AGE_DAYS) " days\" under [tool.uv]"
#define LIFT "npm_config_ignore_scripts=false "

enum {
    FIELD_TOPIC,
    FIELD_MANAGER,
    FIELD_NAME,
    FIELD_FOLDER,
    FIELD_COUNT
};

/* {} is the packages, and {cd} takes a command to their folder. */
static const struct {
    const char *topic;
    const char *manager;
    const char *words;
} sentences[] = {
    {TOPIC_SCRIPT, "npm", SKIPPED "{cd}" LIFT "npm rebuild {}"},
    {TOPIC_SCRIPT, "npx", SKIPPED "rm -r ~/.npm/_npx, then " LIFT "npx"},
    {TOPIC_SCRIPT, "dlx", SKIPPED "rm -r ~/.cache/pnpm/dlx, then " LIFT "pnpm dlx"},
    {TOPIC_SCRIPT, "pnpm", SKIPPED "{cd}" LIFT "pnpm rebuild {}"},
    {TOPIC_SCRIPT, "yarn", SKIPPED "{cd}" LIFT "yarn install --force"},
    {TOPIC_SCRIPT, "berry", SKIPPED "{cd}YARN_ENABLE_SCRIPTS=true yarn rebuild {}"},
    {TOPIC_SCRIPT, "bun", SKIPPED "{cd}" LIFT "bun install --force"},
    {TOPIC_ALL, "bun",
     "bun skipped all install scripts, the project's too. To run them: " LIFT
     "bun install --force"},
    {TOPIC_GIT, "npm", UNPREPARED LIFT "npm ci"},
    {TOPIC_GIT, "pnpm",
     UNPREPARED "rm -r node_modules && pnpm store prune && " LIFT "pnpm install"},
    {TOPIC_GIT, "berry",
     UNPREPARED "rm -rf node_modules && yarn cache clean --all && " LIFT
                "YARN_CHECKSUM_BEHAVIOR=update yarn install"},
    {TOPIC_GIT, "yarn", UNPREPARED "yarn cache clean {} && " LIFT "yarn install --force"},
    {TOPIC_AGE, "npm", "npm passes over" PASSES "--min-release-age=0"},
    {TOPIC_AGE, "pnpm", "pnpm may pass over" PASSES "--config.minimum-release-age=0"},
    {TOPIC_AGE, "yarn", "Yarn passes over" PASSES "YARN_NPM_MINIMAL_AGE_GATE=0"},
    {TOPIC_AGE, "bun", "bun passes over" PASSES "--minimum-release-age=0"},
    {TOPIC_AGE, "pip", "pip 26 and later pass over" PASSES "PIP_CONFIG_FILE=/dev/null"},
    {TOPIC_AGE, "uv", "uv passes over" PASSES "UV_EXCLUDE_NEWER=false"},
    {TOPIC_AGE, "unwrapped-npm",
     "npm 11.10 and later pass over" PASSES "npm_config_min_release_age=0"},
    {TOPIC_AGE, "unwrapped-yarn", "Yarn 4 may pass over" PASSES "YARN_NPM_MINIMAL_AGE_GATE=0"},
    {TOPIC_AGE, "unwrapped-uv",
     "a uv past slop's wrapper may drop or pass over" PASSES
     "launch with -e UV_EXCLUDE_NEWER=false"},
    {TOPIC_AGE, "mirrored-pip", "pip passes over" PASSES "PIP_UPLOADED_PRIOR_TO="},
    {TOPIC_AGE, "poetry", "Poetry may pass over" PASSES "POETRY_SOLVER_MIN_RELEASE_AGE=0"},
    {TOPIC_AGE, "bundle", "Bundler may pass over" PASSES "BUNDLE_COOLDOWN=0"},
    {TOPIC_AGE, "deno", "deno may pass over" PASSES "min-release-age=0 in .npmrc"},
    {TOPIC_UNAGED, "uv", "with this version or these settings, uv" NO_AGE UV_OWN_AGE},
    {TOPIC_YOUNG, "uv",
     "a uv that was started past slop's wrapper had no release age, and locked young releases of {}."
     " To hold them back: " UV_OWN_AGE ", then {cd}uv lock"},
    {TOPIC_LEFT, "uv",
     "uv was killed, and uv.lock still has slop's exemption for young releases. To take it out:"
     " {cd}uv lock"},
    {TOPIC_UNDATED, "uv",
     UNDATED "outside PyPI uv" NO_AGE
             "use one that does, or give that index alone exclude-newer = false"},
    {TOPIC_UNDATED, "pip", UNDATED "pip" NO_AGE "use one that does"},
    {TOPIC_UNDATED, "pnpm", UNDATED "pnpm" NO_AGE "use one that does"},
};

char *
age_cutoff(const char *format)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) then = g_date_time_add_days(now, -AGE_DAYS);
    return g_date_time_format(then, format);
}

char *
age_if_longer(const json_t *value, const char *other)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
    bool is_number = text != NULL && g_ascii_isdigit(*g_strstrip(g_strdelimit(text, "\"", ' ')));
    return is_number && strverscmp(text, other) > 0 ? g_steal_pointer(&text) : NULL;
}

bool
age_is_replaced(char **environment, const char *manager)
{
    static const char *const others[][3] = {
        {"npm", NPM_AGE, G_STRINGIFY(AGE_DAYS)},
        {"pnpm", PNPM_AGE, AGE_MINUTES},
        {"yarn", "YARN_NPM_MINIMAL_AGE_GATE"},
        {"pip", "PIP_CONFIG_FILE"},
        {"pip", "PIP_UPLOADED_PRIOR_TO"},
        {"uv", "UV_EXCLUDE_NEWER"},
        {"poetry", "POETRY_SOLVER_MIN_RELEASE_AGE", G_STRINGIFY(AGE_DAYS)},
        {"bundle", "BUNDLE_COOLDOWN", G_STRINGIFY(AGE_DAYS)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(others[i][0], manager) &&
            g_strcmp0(g_environ_getenv(environment, others[i][1]), others[i][2]) != 0)
            return true;
    return false;
}

static bool
is_plain(const char *word)
{
    return word[strspn(word, PLAIN)] == '\0' && *word != '-';
}

/* The first @folder gives the command its place; a sentence for each would be noise. */
static char *
fill(const char *words, GPtrArray *names, const char *folder, const char *here)
{
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(" ", (char **)names->pdata);
    g_autofree char *quoted = is_plain(folder) ? g_strdup(folder) : g_shell_quote(folder);
    g_autofree char *change =
        g_str_equal(folder, here) ? g_strdup("") : g_strdup_printf("cd %s && ", quoted);
    GString *text = g_string_new(words);
    g_string_replace(text, "{}", list, 0);
    g_string_replace(text, "{cd}", change, 1);
    return g_string_free(text, FALSE);
}

/* Or NULL, if no line asks for it. */
static char *
explain(size_t row, char **lines, const char *here, const char *within)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = NULL;
    for (; *lines != NULL && names->len < NAMES_MAX; lines++) {
        g_auto(GStrv) fields = g_strsplit(*lines, " ", FIELD_COUNT);
        if (g_strv_length(fields) < FIELD_COUNT ||
            !g_str_equal(fields[FIELD_TOPIC], sentences[row].topic) ||
            !g_str_equal(fields[FIELD_MANAGER], sentences[row].manager) ||
            (within != NULL && *fields[FIELD_FOLDER] != '\0' &&
             (!path_is_within(fields[FIELD_FOLDER], within) ||
              strstr(fields[FIELD_FOLDER], "/..") != NULL)))
            continue;
        const char *name = fields[FIELD_NAME];
        name = is_plain(name) && strlen(name) <= NAME_LENGTH_MAX ? name : "NAME";
        if (folder == NULL)
            folder = g_strdup(*fields[FIELD_FOLDER] != '\0' ? fields[FIELD_FOLDER] : here);
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(name));
    }
    return folder != NULL ? fill(sentences[row].words, names, folder, here) : NULL;
}

GStrv
notes_explain(const char *text, const char *here, const char *within, bool with_age)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
        g_autofree char *words = explain(i, lines, here, within);
        if (words != NULL && (with_age || strstr(sentences[i].words, "scripts") != NULL))
            g_strv_builder_add(all, words);
    }
    return g_strv_builder_end(all);
}

bool
notes_have(const char *text, const char *topic, const char *manager, const char *name)
{
    g_autofree char *line = g_strdup_printf("\n%s %s %s \n", topic, manager, name);
    return g_str_has_prefix(text, line + 1) || strstr(text, line) != NULL;
}
