#include "accounts/generation.h"

#define SELECT "SELECT generation, account, agent, record, verdict, written_at FROM records"
#define NEWEST_FIRST " ORDER BY generation DESC"
#define ONLY_KEPT " LIMIT " G_STRINGIFY(GENERATIONS_KEPT)
#define OWN " WHERE account = ?1 AND agent = ?2"

static void
generation_free(void *data)
{
    Generation *generation = data;
    g_free(generation->account);
    g_free(generation->agent);
    g_clear_pointer(&generation->record, g_bytes_unref);
    g_free(generation->verdict);
    g_free(generation);
}

static Generation *
generation_from_row(sqlite3_stmt *row)
{
    Generation *generation = g_new(Generation, 1);
    *generation = (Generation){
        .number = sqlite3_column_int64(row, 0),
        .account = g_strdup(database_text(row, 1)),
        .agent = g_strdup(database_text(row, 2)),
        .verdict = g_strdup(database_text(row, 4)),
        .written_at = sqlite3_column_int64(row, 5),
    };
    if (sqlite3_column_type(row, 3) != SQLITE_NULL) {
        const void *bytes = sqlite3_column_blob(row, 3);
        generation->record = g_bytes_new(bytes, (size_t)sqlite3_column_bytes(row, 3));
    }
    return generation;
}

GPtrArray *
generations_list(Registry *registry, const char *account, const char *agent, GError **error)
{
    const char *sql = account == NULL ? SELECT NEWEST_FIRST
                      : agent == NULL ? SELECT " WHERE account = ?1" NEWEST_FIRST
                                      : SELECT OWN NEWEST_FIRST;
    g_autoptr(GPtrArray) generations = g_ptr_array_new_with_free_func(generation_free);
    g_autoptr(sqlite3_stmt) row =
        database_prepare(registry, sql, PARAMETERS(account, agent), error);
    int rows;
    while ((rows = database_step(row, error)) > 0)
        g_ptr_array_add(generations, generation_from_row(row));
    return rows < 0 ? NULL : g_steal_pointer(&generations);
}

bool
verdict_is_usable(const char *verdict)
{
    return g_str_equal(verdict, VERDICT_GOOD) || g_str_equal(verdict, VERDICT_UNCHECKED);
}

const Generation *
generations_current(const GPtrArray *generations)
{
    for (unsigned i = 0; i < generations->len; i++) {
        const Generation *generation = generations->pdata[i];
        if (verdict_is_usable(generation->verdict))
            return generation;
        if (!g_str_equal(generation->verdict, VERDICT_MALFORMED))
            break;
    }
    return generations->len > 0 ? generations->pdata[0] : NULL;
}

/* Binds @record as ?4 and @number as ?5, and runs @statement, which it resets. */
static bool
run_with_record(sqlite3_stmt *prepared, GBytes *record, gint64 number, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = prepared;
    if (statement != NULL && record != NULL &&
        sqlite3_bind_blob64(statement, 4, g_bytes_get_data(record, NULL), g_bytes_get_size(record),
                            SQLITE_STATIC) != SQLITE_OK)
        return fail_with(error, "a record is too large for the registry.");
    if (statement != NULL)
        sqlite3_bind_int64(statement, 5, number);
    return database_step(statement, error) == 0;
}

bool
generations_add(Registry *registry, const Generation *generation, GError **error)
{
    static const char insert[] = "INSERT INTO records (account, agent, verdict, record, written_at)"
                                 " VALUES (?1, ?2, ?3, ?4, ?5)";
    /* The newest of each verdict stays: a dropped logout would bring back the login before it. */
    static const char prune[] =
        "DELETE FROM records" OWN
        " AND generation NOT IN (SELECT generation FROM records" OWN NEWEST_FIRST ONLY_KEPT ")"
        " AND generation NOT IN (SELECT kept FROM owners" OWN ")"
        " AND generation NOT IN (SELECT max(generation) FROM records" OWN " GROUP BY verdict)";

    Parameters owner = PARAMETERS(generation->account, generation->agent);
    Parameters labelled = PARAMETERS(generation->account, generation->agent, generation->verdict);
    bool done = registry_begin(registry, error) &&
                run_with_record(database_prepare(registry, insert, labelled, error),
                                generation->record, generation->written_at, error) &&
                database_run(registry, prune, owner, NULL, error);
    return registry_end(registry, done, error);
}

bool
generations_set_record(Registry *registry, gint64 number, GBytes *record, GError **error)
{
    static const char update[] = "UPDATE records SET record = ?4 WHERE generation = ?5";
    return run_with_record(database_prepare(registry, update, PARAMETERS(NULL), error), record,
                           number, error);
}

gint64
generations_count(Registry *registry, GError **error)
{
    return database_count(registry, "SELECT count(record) FROM records", PARAMETERS(NULL), error);
}

json_t *
generations_logged_in(Registry *registry, GError **error)
{
    /* SQLite takes a bare column from the row with the maximum. No agent's name starts with "@". */
    static const char sql[] =
        "SELECT account, agent, verdict, max(generation) FROM records WHERE verdict != '" VERDICT_MALFORMED
        "' AND agent NOT LIKE '@%' AND agent NOT LIKE '%" MCP_ENDING "'"
        " GROUP BY account, agent ORDER BY account, agent";

    g_autoptr(json_t) logins = json_object();
    g_autoptr(sqlite3_stmt) row = database_prepare(registry, sql, PARAMETERS(NULL), error);
    int rows;
    while ((rows = database_step(row, error)) > 0) {
        const char *account = database_text(row, 0);
        if (json_object_get(logins, account) == NULL)
            json_object_set_new(logins, account, json_array());
        if (verdict_is_usable(database_text(row, 2)))
            json_array_append_new(json_object_get(logins, account),
                                  json_string(database_text(row, 1)));
    }
    return rows < 0 ? NULL : g_steal_pointer(&logins);
}
