#include "launcher/agents/owner.h"

#include <string.h>

#include "launcher/host/formats/formats.h"

#define ID_DIGITS 32
#define LABEL_SIZE_MAX 200 /* bytes */
#define OPENAI_CLAIM "https://api.openai.com/"

typedef struct {
    GString *ids;
    char *address;
    char *organisation;
} Names;

static void
take_label(char **label, const char *text)
{
    if (*label != NULL || text == NULL)
        return;
    GString *clean = g_string_new(NULL);
    for (const char *at = text; *at != '\0' && clean->len < LABEL_SIZE_MAX;
         at = g_utf8_next_char(at))
        g_string_append_unichar(clean,
                                g_unichar_isprint(g_utf8_get_char(at)) ? g_utf8_get_char(at) : '?');
    *label = g_string_free(clean, FALSE);
}

/* Claude Code has the numbers beside its tokens, and all four in its .claude.json. */
static void
find_anthropics(const json_t *entry, Names *found)
{
    const char *person = format_text(entry, "accountUuid");
    const char *organisation = format_text(entry, "organizationUuid");
    if (person == NULL || organisation == NULL)
        return;
    g_string_append_printf(found->ids, "%s %s\n", person, organisation);
    take_label(&found->address, format_text(entry, "emailAddress"));
    take_label(&found->organisation, format_text(entry, "organizationName"));
}

/* The claims of a JSON Web Token, unverified; or NULL. */
static json_t *
read_claims(const char *token)
{
    g_auto(GStrv) parts = g_strsplit(token != NULL ? token : "", ".", 4);
    if (g_strv_length(parts) != 3)
        return NULL;
    g_autofree char *padded =
        g_strconcat(g_strdelimit(g_strdelimit(parts[1], "-", '+'), "_", '/'), "==", NULL);
    gsize length = 0;
    g_autofree guchar *text = g_base64_decode(padded, &length);
    return json_loadb((const char *)text, length, JSON_DECODE_INT_AS_REAL, NULL);
}

/* codex keeps OpenAI's token of identity; the others have only the one for access. */
static void
find_openais(const json_t *entry, Names *found)
{
    const char *token = format_text(entry, "id_token");
    json_auto_t *claims = read_claims(token != NULL ? token : format_text(entry, "access"));
    const json_t *auth = json_object_get(claims, OPENAI_CLAIM "auth");
    const char *person = format_text(auth, "chatgpt_user_id");
    const char *workspace = format_text(auth, "chatgpt_account_id");
    person = person != NULL ? person : format_text(claims, "sub");
    if (person == NULL)
        return;
    g_string_append_printf(found->ids, "%s %s\n", person, workspace != NULL ? workspace : "");
    take_label(&found->address, format_text(claims, "email"));
    take_label(&found->address,
               format_text(json_object_get(claims, OPENAI_CLAIM "profile"), "email"));

    size_t i;
    const json_t *organisation;
    json_array_foreach(json_object_get(auth, "organizations"), i, organisation)
        if (json_is_true(json_object_get(organisation, "is_default")))
            take_label(&found->organisation, format_text(organisation, "title"));
}

char *
owner_find(json_t *file)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    Names found = {ids};
    const char *key;
    const json_t *entry;
    json_object_foreach(file, key, entry) {
        if (is_among(key, "claudeAiOauth oauthAccount"))
            find_anthropics(entry, &found);
        else if (is_among(key, "tokens openai openai-codex"))
            find_openais(entry, &found);
        /* Nothing names the person, but this token stays the same until the next login. */
        else if (g_str_equal(key, "github-copilot") && format_text(entry, "refresh") != NULL)
            g_string_append(ids, format_text(entry, "refresh"));
    }

    g_autofree char *address = found.address;
    g_autofree char *organisation = found.organisation;
    g_autofree char *id = g_compute_checksum_for_string(G_CHECKSUM_SHA256, ids->str, -1);
    return ids->len == 0
               ? g_strdup("")
               : g_strdup_printf("%.*s\t%s\t%s", ID_DIGITS, id, address != NULL ? address : "",
                                 organisation != NULL ? organisation : "");
}
