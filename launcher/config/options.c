#include "launcher/config/options.h"

#include <string.h>

#include "launcher/host/error.h"

static const struct {
    const char *name;
    const char *letter;
    bool has_value;
    bool may_have_value; /* after a "=" */
} known[OPTION_COUNT] = {
    [OPTION_ACCOUNT] = {"--account", NULL, true},
    [OPTION_AGENT] = {"--agent", NULL, true},
    [OPTION_ALLOW] = {"--allow", "-a", true},
    [OPTION_AS] = {"--as", NULL, true},
    [OPTION_CLEAR] = {"--clear"},
    [OPTION_CONFIG] = {"--config", NULL, true},
    [OPTION_DEBUG] = {"--debug"},
    [OPTION_DRY_RUN] = {"--dry-run"},
    [OPTION_ENV] = {"--env", "-e", true},
    [OPTION_FIX] = {"--fix"},
    [OPTION_FOLLOW] = {"--follow", "-f"},
    [OPTION_FOR] = {"--for", NULL, true},
    [OPTION_FORWARD] = {"--forward", NULL, true},
    [OPTION_FROM] = {"--from", NULL, true},
    [OPTION_GENERATION] = {"--generation", NULL, true},
    [OPTION_GONE] = {"--gone"},
    [OPTION_HELP] = {"--help", "-h"},
    [OPTION_HOST] = {"--host", NULL, true},
    [OPTION_JSON] = {"--json"},
    [OPTION_KEY_COMMAND] = {"--key-command", NULL, true},
    [OPTION_KEY_FILE] = {"--key-file", NULL, true},
    [OPTION_KEY_STDIN] = {"--key-stdin"},
    [OPTION_LIST] = {"--list"},
    [OPTION_NET] = {"--net", NULL, true},
    [OPTION_NO_PROJECT_CONFIG] = {"--no-project-config"},
    [OPTION_PROFILE] = {"--profile", NULL, true},
    [OPTION_PROJECT] = {"--project", NULL, false, true},
    [OPTION_PROVIDER] = {"--provider", NULL, true},
    [OPTION_PUBLISH] = {"--publish", NULL, true},
    [OPTION_QUIET] = {"--quiet", "-q"},
    [OPTION_REVOKE] = {"--revoke"},
    [OPTION_RO] = {"--ro", NULL, true},
    [OPTION_RW] = {"--rw", NULL, true},
    [OPTION_SEALED] = {"--sealed"},
    [OPTION_SINCE] = {"--since", NULL, true},
    [OPTION_SUMMARY] = {"--summary"},
    [OPTION_TEMPLATE] = {"--template", NULL, true},
    [OPTION_TO] = {"--to", NULL, true},
    [OPTION_TYPE] = {"--type", NULL, true},
    [OPTION_VERDICT] = {"--verdict", NULL, true},
    [OPTION_VERSION] = {"--version"},
    [OPTION_WATCH] = {"--watch"},
    [OPTION_YES] = {"--yes", "-y"},
};

void
options_clear(Options *options)
{
    for (int i = 0; i < OPTION_COUNT; i++)
        g_clear_pointer(&options->values[i], g_ptr_array_unref);
}

const char *
options_name(Option option)
{
    return known[option].name;
}

const char *const *
options_find_alias(const char *word)
{
    static const char *const aliases[][3] = {
        {"--wl-add", "hosts", "add"},
        {"--wl-del", "hosts", "remove"},
        {"--wl-list", "hosts", "list"},
        {"--log", "log"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (g_strcmp0(word, aliases[i][0]) == 0)
            return aliases[i] + 1;
    return NULL;
}

static bool
is_option(const char *word)
{
    return word != NULL && word[0] == '-' && word[1] != '\0' && !g_str_equal(word, "--") &&
           options_find_alias(word) == NULL;
}

/* Abbreviations are not taken: a later option would change what they mean. No value is repeated in
 * an error, since it may be a key in the wrong place. */
static char **
read_one(Options *options, char **words, GError **error)
{
    char *equals = strchr(words[0], '=');
    g_autofree char *name = g_strndup(words[0], strcspn(words[0], "="));

    int option = 0;
    while (option < OPTION_COUNT && !g_str_equal(name, known[option].name) &&
           g_strcmp0(name, known[option].letter) != 0)
        option++;
    if (option == OPTION_COUNT) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "unknown option %.40s. See: slop --help",
                    name);
        return NULL;
    }

    char *value = equals != NULL ? equals + 1 : known[option].has_value ? *++words : NULL;
    if (known[option].has_value != (value != NULL) && !known[option].may_have_value) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "%s %s. See: slop --help", name,
                    value == NULL ? "needs a value" : "takes no value");
        return NULL;
    }
    if (options->values[option] == NULL)
        options->values[option] = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    if (value != NULL)
        g_ptr_array_add(options->values[option], value);
    return words + 1;
}

char **
options_read(Options *options, char **words, GError **error)
{
    while (words != NULL && is_option(*words))
        words = read_one(options, words, error);
    return words != NULL && g_strcmp0(*words, "--") == 0 ? words + 1 : words;
}

bool
options_read_all(Options *options, char **words, GError **error)
{
    char **kept = words;
    for (bool ended = false; *words != NULL;) {
        if (!ended && g_str_equal(*words, "--")) {
            ended = true;
            words++;
        } else if (ended || !is_option(*words)) {
            *kept++ = *words++;
        } else if ((words = read_one(options, words, error)) == NULL) {
            return false;
        }
    }
    *kept = NULL;
    return true;
}

bool
options_check(const Options *options, OptionSet taken, const char *verb, GError **error)
{
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (options->values[i] != NULL && !(taken & ((OptionSet)1 << i))) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                        "%s does not go with slop %s. See: slop --help", known[i].name, verb);
            return false;
        }
    }
    return true;
}

bool
options_has(const Options *options, Option option)
{
    return options->values[option] != NULL;
}

const char *
options_get(const Options *options, Option option)
{
    const GPtrArray *values = options->values[option];
    return values != NULL && values->len > 0 ? values->pdata[values->len - 1] : NULL;
}

const char *const *
options_get_all(const Options *options, Option option)
{
    static const char *const none[] = {NULL};
    return options_get(options, option) != NULL
               ? (const char *const *)options->values[option]->pdata
               : none;
}
