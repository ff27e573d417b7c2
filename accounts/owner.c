#include "accounts/owner.h"

#include <string.h>

#include "accounts/generation.h"

#define OWN " WHERE account = ?1 AND agent = ?2"
#define FIELDS 3

bool
owner_is_valid(const char *line)
{
    return strlen(line) <= OWNER_SIZE_MAX && g_utf8_validate(line, -1, NULL) &&
           g_regex_match_simple("^\\PC+\t\\PC*\t\\PC*$", line, G_REGEX_DOLLAR_ENDONLY, 0);
}

bool
owner_equal(const char *a, const char *b)
{
    return strncmp(a, b, strcspn(a, "\t") + 1) == 0;
}

json_t *
owner_to_json(const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line != NULL ? line : "", "\t", FIELDS);
    bool is_whole = g_strv_length(fields) == FIELDS;
    return json_pack("{ss? ss?}", "address", is_whole && *fields[1] != '\0' ? fields[1] : NULL,
                     "organisation", is_whole && *fields[2] != '\0' ? fields[2] : NULL);
}

void
owners_clear(Owners *owners)
{
    g_free(owners->accepted);
    g_free(owners->current);
    g_free(owners->provider);
}

bool
owners_get(Registry *registry, const char *account, const char *agent, Owners *owners,
           GError **error)
{
    g_autoptr(sqlite3_stmt) row = database_prepare(
        registry, "SELECT accepted, current, provider, kept, changes FROM owners" OWN,
        PARAMETERS(account, agent), error);
    int rows = database_step(row, error);
    if (rows > 0)
        *owners = (Owners){true,
                           g_strdup(database_text(row, 0)),
                           g_strdup(database_text(row, 1)),
                           g_strdup(database_text(row, 2)),
                           sqlite3_column_int64(row, 3),
                           sqlite3_column_int64(row, 4)};
    return rows >= 0;
}

/* @known, with the fields that it lacks from @more if that is the same owner. The caller owns it.
 */
static char *
complete(const char *known, const char *more)
{
    g_auto(GStrv) fields = g_strsplit(known, "\t", FIELDS);
    g_auto(GStrv) others = g_strsplit(more, "\t", FIELDS);
    for (int i = 0; owner_equal(known, more) && fields[i] != NULL && others[i] != NULL; i++) {
        if (*fields[i] == '\0') {
            g_free(fields[i]);
            fields[i] = g_strdup(others[i]);
        }
    }
    return g_strjoinv("\t", fields);
}

static bool
store(Registry *registry, const char *account, const char *agent, const Owners *old,
      const char *accepted, const char *current, GError **error)
{
    if (g_strcmp0(accepted, old->accepted) == 0 && g_strcmp0(current, old->current) == 0)
        return true;

    bool is_accepted = owner_equal(accepted, current);
    gint64 last = is_accepted ? 0 : old->kept;
    if (!is_accepted && last == 0)
        last = database_count(
            registry, "SELECT max(generation) FROM records" OWN " AND verdict = '" VERDICT_GOOD "'",
            PARAMETERS(account, agent), error);
    bool is_change = old->is_known && *old->current != '\0' && *current != '\0' &&
                     !owner_equal(old->current, current);
    g_autofree char *kept = g_strdup_printf("%" G_GINT64_FORMAT, last);
    g_autofree char *changes = g_strdup_printf("%" G_GINT64_FORMAT, old->changes + is_change);
    return last >= 0 &&
           database_run(registry, "REPLACE INTO owners VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                        PARAMETERS(account, agent, old->provider, accepted, current, kept, changes),
                        NULL, error);
}

bool
owners_note(Registry *registry, const char *account, const char *agent, const char *line,
            GError **error)
{
    g_auto(Owners) old = {0};
    if (!owners_get(registry, account, agent, &old, error))
        return false;
    if (!old.is_known || *old.accepted == '\0')
        return store(registry, account, agent, &old, line, line, error);

    g_autofree char *current =
        complete(*line != '\0' ? line : old.current,
                 owner_equal(line, old.accepted) ? old.accepted : old.current);
    return store(registry, account, agent, &old, old.accepted, current, error);
}

bool
owners_label(Registry *registry, const char *account, const char *agent, const char *line,
             bool is_sure, GError **error)
{
    g_auto(Owners) old = {0};
    if (!owners_get(registry, account, agent, &old, error))
        return false;
    if (!old.is_known)
        return true;
    if (*old.accepted == '\0' || (is_sure && g_str_equal(old.current, OWNER_UNNAMED)))
        return store(registry, account, agent, &old, line, line, error);
    g_autofree char *accepted = complete(old.accepted, line);
    g_autofree char *current = complete(old.current, line);
    return store(registry, account, agent, &old, accepted, current, error);
}

bool
owners_accept(Registry *registry, const char *account, const char *agent, const char *line,
              GError **error)
{
    g_auto(Owners) old = {0};
    if (!owners_get(registry, account, agent, &old, error))
        return false;
    g_autofree char *whole = complete(line, old.is_known ? old.current : "");
    return store(registry, account, agent, &old, whole, whole, error);
}

bool
owners_set_provider(Registry *registry, const char *account, const char *agent,
                    const char *provider, GError **error)
{
    return database_run(registry, "UPDATE owners SET provider = ?3" OWN,
                        PARAMETERS(account, agent, provider), NULL, error);
}
