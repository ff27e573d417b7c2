#include "launcher/personal/values.h"

#include <string.h>

/* What only seems to be one: $NAME, ${NAME}, {env:NAME} or {file:PATH}, with the word before a
 * header's token; a pinned version; a pattern that looks for a secret. */
#define REFERENCE                                                                                  \
    "(?i:(bearer|basic|token) +)?(\\$[A-Z_\\d]+\\b|\\$\\{\\w+(:-)?\\}|\\{(env|file):[^}]*\\})|"    \
    "@(sha256:)?[\\da-f]{40,64}\\b|(?<==)(\\\\[sSwd]|\\[|\\.[*+])[^\\s'\"]*"
#define PATH "^(~|\\.|/(etc|home|mnt|nix|opt|root|run|srv|tmp|usr|var))/"

/* A webhook's address is its key. */
#define URL_WITH_KEY                                                                               \
    "://\\S*[/=](?=[\\w-]{20})[\\w-]*(\\d[a-zA-Z]+\\d[a-zA-Z]+\\d|[a-z][A-Z]+[a-z\\d]{1,2}[A-Z]+[a-z\\d]{1,2}[A-Z])"
#define RANDOM_LENGTH_LEAST 16
#define RANDOM_CHANGES_LEAST 4

static bool
holds_token(const char *text)
{
    return rules_judge_content("", text, strlen(text)) != NULL;
}

static bool
is_secret(const Spot *spot, const GRegex *reference)
{
    const char *value = json_string_value(spot->value);
    const char *option = json_string_value(spot->previous);
    const char *name = option != NULL && *option == '-' ? option : spot->name;
    g_autofree char *written = g_regex_replace_literal(reference, value, -1, 0, "$", 0, NULL);
    bool is_path = fits_regex(value, PATH);
    g_autofree char *pair = g_strconcat(is_path ? "" : name, "=", written, NULL);
    if (written == NULL || values_hold_secret(pair, strlen(pair)) ||
        (strstr(written, "://") != NULL && strstr(written, "file://") == NULL &&
         fits_regex(written, URL_WITH_KEY)))
        return true;

    bool is_given = is_among(spot->above, VALUE_VARIABLES " " VALUE_HEADERS);
    if (is_path || !(is_given || spot->previous != NULL || is_among(name, "args *[uU]rl")))
        return false;
    return values_mix_digits(written, RANDOM_LENGTH_LEAST, RANDOM_CHANGES_LEAST) ||
           (is_given && values_name_sounds_secret(name) && !g_str_equal(written, "$") &&
            !values_is_simple(value) && !fits_regex(value, "^\\d{1,7}$"));
}

typedef struct {
    const Part *part;
    const GRegex *reference;
} Masking;

static Visit
remove_tokens(const Spot *spot, void *unused)
{
    return holds_token(spot->name) ||
                   (json_is_string(spot->value) && holds_token(json_string_value(spot->value)))
               ? VISIT_REMOVE
               : VISIT_ENTER;
}

static Visit
mask(const Spot *spot, void *data)
{
    const Masking *masking = data;
    if (is_among(spot->key, masking->part->restrictions)) {
        json_auto_t *holder = json_pack("{sO}", "rules", spot->value);
        format_visit(holder, remove_tokens, NULL);
        return json_object_size(holder) > 0 ? VISIT_PASS : VISIT_REMOVE;
    }
    if (holds_token(spot->name))
        return VISIT_REMOVE;
    if (!json_is_string(spot->value))
        return VISIT_ENTER;
    const char *text = json_string_value(spot->value);
    bool is_name = (is_among(spot->name, VALUE_NAMES) || is_among(spot->above, VALUE_NAMES)) &&
                   fits_regex(text, "^[A-Z_][A-Z_\\d]*$") && !holds_token(text);
    if (is_name || !is_secret(spot, masking->reference))
        return VISIT_PASS;

    /* A command that was once allowed is of no use without its secret. */
    if (is_among(spot->name, VALUE_ALLOWED))
        return VISIT_REMOVE;
    json_string_set(spot->value, VALUE_MASKED);
    return VISIT_PASS;
}

void
personal_mask_secrets(json_t *tree, const Part *part)
{
    g_autoptr(GRegex) reference = g_regex_new(REFERENCE, 0, 0, NULL);
    format_visit(tree, mask, &(Masking){part, reference});
}
