#include "launcher/config/options.h"

#include <string.h>

#include "vault/error.h"

static const struct {
    const char *name;
    const char *letter;
    bool has_value;
    bool may_have_value; /* after a "=" */
} known[] = {
#define OPTION_ROW(id, ...) {__VA_ARGS__},
    ALL_OPTIONS(OPTION_ROW)};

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
        fail_as(ERROR_MISUSE, error, "unknown option %.40s. See: slop --help", name);
        return NULL;
    }

    char *value = equals != NULL ? equals + 1 : known[option].has_value ? *++words : NULL;
    if (known[option].has_value != (value != NULL) && !known[option].may_have_value) {
        fail_as(ERROR_MISUSE, error, "%s %s. See: slop --help", name,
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
        if (options->values[i] != NULL && !(taken & ((OptionSet)1 << i)))
            return fail_as(ERROR_MISUSE, error, "%s does not go with slop %s. See: slop --help",
                           known[i].name, verb);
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
