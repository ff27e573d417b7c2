/* The command line. Each verb says which options it takes; the rest are refused, not ignored. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    OPTION_ACCOUNT,
    OPTION_AGENT,
    OPTION_ALLOW,
    OPTION_AS,
    OPTION_CLEAR,
    OPTION_CONFIG,
    OPTION_DEBUG,
    OPTION_DRY_RUN,
    OPTION_ENV,
    OPTION_FIX,
    OPTION_FOLLOW,
    OPTION_FOR,
    OPTION_FORWARD,
    OPTION_FROM,
    OPTION_GENERATION,
    OPTION_GONE,
    OPTION_HELP,
    OPTION_HOST,
    OPTION_JSON,
    OPTION_KEY_COMMAND,
    OPTION_KEY_FILE,
    OPTION_KEY_STDIN,
    OPTION_LIST,
    OPTION_NET,
    OPTION_NO_PROJECT_CONFIG,
    OPTION_PROFILE,
    OPTION_PROJECT,
    OPTION_PROVIDER,
    OPTION_PUBLISH,
    OPTION_QUIET,
    OPTION_REVOKE,
    OPTION_RO,
    OPTION_RW,
    OPTION_SEALED,
    OPTION_SINCE,
    OPTION_SUMMARY,
    OPTION_TEMPLATE,
    OPTION_TO,
    OPTION_TYPE,
    OPTION_VERDICT,
    OPTION_VERSION,
    OPTION_WATCH,
    OPTION_YES,
    OPTION_COUNT,
} Option;

typedef guint64 OptionSet;
#define TAKES(name) ((OptionSet)1 << OPTION_##name)

/* All zeros is no options. The strings are argv's own. */
typedef struct {
    GPtrArray *values[OPTION_COUNT]; /* NULL for an option that was not given */
} Options;

void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* The verb and the action that @word is another spelling of, as --wl-add is; or NULL. Such a word
 * is no option. */
const char *const *options_find_alias(const char *word);

/* Reads the options at the start of @words, up to a word that is none, or through "--". Returns
 * the rest, or NULL with @error set. */
char **options_read(Options *options, char **words, GError **error);

/* Reads the options anywhere in @words, and moves the other words to the front, in order. */
bool options_read_all(Options *options, char **words, GError **error);

/* Refuses any option that is not in @taken. @verb is for the message. */
bool options_check(const Options *options, OptionSet taken, const char *verb, GError **error);

const char *options_name(Option option);
bool options_has(const Options *options, Option option);

/* The last value given, or NULL. */
const char *options_get(const Options *options, Option option);

/* Every value given, then NULL. */
const char *const *options_get_all(const Options *options, Option option);
