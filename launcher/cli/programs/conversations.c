/* slop-conversations DATABASE [ID]: lists the conversations in opencode's database, the latest
 * first, as lines of "ID PROVIDER FOLDER", with a "!" before one that has messages undone; or
 * writes one out, for `opencode import`. A Jail has written the database, which also holds
 * credentials, so this runs in a side jail that has nothing else.
 *
 * `opencode export` would change the database, and bring the conversation's own permissions. */
#include <sqlite3.h>
#include <stdio.h>

#define BUSY_MILLISECONDS 5000

static const char list[] =
    "SELECT printf('%s%s %s %s', iif(revert IS NULL, '', '!'), id,"
    "    (SELECT data ->> '$.model.providerID' FROM message WHERE session_id = s.id"
    "      AND data ->> 'role' = 'user' ORDER BY time_created DESC),"
    "    replace(directory, char(10), ' '))"
    " FROM session s WHERE parent_id IS NULL ORDER BY time_updated DESC";

/* Less the messages that the user has undone. */
static const char export[] =
    "SELECT json_object('info', json_object("
    "    'id', id, 'slug', slug, 'title', title, 'version', version,"
    "    'time', json_object('created', time_created, 'updated', unixepoch() * 1000)),"
    "  'messages', (SELECT json_group_array(json_object("
    "    'info', json_set(m.data, '$.id', m.id, '$.sessionID', s.id),"
    "    'parts', (SELECT json_group_array("
    "        json_set(p.data, '$.id', p.id, '$.sessionID', s.id, '$.messageID', m.id))"
    "      FROM part p WHERE p.message_id = m.id)))"
    "    FROM message m WHERE m.session_id = s.id"
    "      AND (s.revert IS NULL OR m.id < s.revert ->> 'messageID')))"
    " FROM session s WHERE id = ?";

int
main(int argc, char **argv)
{
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    int result = SQLITE_ERROR;
    if (argc > 1 && sqlite3_open_v2(argv[1], &database, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(database, BUSY_MILLISECONDS) == SQLITE_OK &&
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) == SQLITE_OK &&
        sqlite3_prepare_v2(database, argc > 2 ? export : list, -1, &statement, NULL) == SQLITE_OK &&
        (argc == 2 || sqlite3_bind_text(statement, 1, argv[2], -1, SQLITE_STATIC) == SQLITE_OK))
        while ((result = sqlite3_step(statement)) == SQLITE_ROW)
            if (sqlite3_column_text(statement, 0) != NULL)
                puts((const char *)sqlite3_column_text(statement, 0));
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return result != SQLITE_DONE || fflush(stdout) != 0 || ferror(stdout);
}
