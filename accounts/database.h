/* The registry's SQLite file: creating it, checking it, migrating it, and running statements.
 * Only the files of accounts/ run any. A file that is damaged, foreign or newer is refused and
 * left alone. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

typedef sqlite3 Registry;

/* The registry at @path, at the current schema version. The caller is its only writer. */
Registry *registry_open(const char *path, GError **error);

/* The same, copied into memory. The file is only read, and need not exist. */
Registry *registry_open_copy(const char *path, GError **error);

void registry_free(Registry *registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)

/* A statement stays prepared until the registry closes; its user only resets it. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_reset)

/* A statement's text parameters, ?1 and up. A NULL one is SQL's NULL. */
typedef struct {
    const char *text[7];
} Parameters;
#define PARAMETERS(...) ((Parameters){{__VA_ARGS__}})

/* @sql with @parameters bound; they must outlive it. The caller resets it. */
sqlite3_stmt *database_prepare(sqlite3 *db, const char *sql, Parameters parameters, GError **error);

/* 1 for a row, 0 at the end, -1 with @error set. A NULL @statement, from a failed
 * database_prepare, gives -1. */
int database_step(sqlite3_stmt *statement, GError **error);

/* Runs one statement. If @first is given, it gets a copy of the first value of the first row, or
 * NULL if there is no row. */
bool database_run(sqlite3 *db, const char *sql, Parameters parameters, char **first,
                  GError **error);

/* The number that @sql selects, 0 if there is no row, or -1 with @error set. */
gint64 database_count(sqlite3 *db, const char *sql, Parameters parameters, GError **error);

/* It lasts until the next step. */
static inline const char *
database_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}
