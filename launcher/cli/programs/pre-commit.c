/* slop-pre-commit PATH...: writes out the database at descriptor 5, which is a Jail's, with the
 * rows for these PATHs from that at 4, the host's, in place of those that it added before. A row
 * whose address holds a token is left out. It can only compute. */
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "jail/control.h"
#include "jail/policy.h"

#define DATABASE_SIZE_MAX (16 << 20)

static const char start[] =
    "PRAGMA temp_store = MEMORY;"
    "CREATE TABLE IF NOT EXISTS repos"
    "    (repo TEXT NOT NULL, ref TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (repo, ref));"
    "CREATE TABLE IF NOT EXISTS of_host (path TEXT);"
    "DELETE FROM repos WHERE path IN of_host;"
    "DELETE FROM of_host;";

static sqlite3 *
load(GString *bytes)
{
    sqlite3 *database = NULL;
    sqlite3_open(":memory:", &database);
    unsigned char *copy = bytes != NULL && bytes->len > 0 ? sqlite3_malloc64(bytes->len) : NULL;
    if (copy != NULL)
        sqlite3_deserialize(database, "main", memcpy(copy, bytes->str, bytes->len),
                            (sqlite3_int64)bytes->len, (sqlite3_int64)bytes->len,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    return database;
}

typedef struct {
    sqlite3 *own;
    const char *const *paths;
} Merge;

static int
add_row(void *data, int count, char **row, char **names)
{
    const Merge *merge = data;
    if (row[0] == NULL || row[2] == NULL || !g_strv_contains(merge->paths, row[2]) ||
        values_hold_secret(row[0], strlen(row[0])))
        return 0;
    char *statement = sqlite3_mprintf(
        "INSERT OR REPLACE INTO repos VALUES (%Q, %Q, %Q); INSERT INTO of_host VALUES (%Q)", row[0],
        row[1], row[2], row[2]);
    sqlite3_exec(merge->own, statement, NULL, NULL, NULL);
    sqlite3_free(statement);
    return 0;
}

int
main(int argc, char **argv)
{
    GString *hosts = host_read_fd(HELPER_FIRST_EXTRA_FD, DATABASE_SIZE_MAX);
    GString *own = host_read_fd(HELPER_FIRST_EXTRA_FD + 1, DATABASE_SIZE_MAX);
    sqlite3_randomness(1, &(char){0}); /* its first use opens a file */
    if (!seccomp_confine(&seccomp_parser))
        _exit(1);

    Merge merge = {load(own), (const char *const *)argv + 1};
    if (sqlite3_exec(merge.own, start, NULL, NULL, NULL) != SQLITE_OK)
        sqlite3_exec(merge.own = load(NULL), start, NULL, NULL, NULL);
    sqlite3_exec(load(hosts), "SELECT repo, ref, path FROM repos", add_row, &merge, NULL);

    sqlite3_int64 size = 0;
    const unsigned char *bytes = sqlite3_serialize(merge.own, "main", &size, 0);
    Packet done = packet_make(PACKET_READY, 0);
    _exit(bytes == NULL || write(STDOUT_FILENO, bytes, (size_t)size) != size ||
          write(CHANNEL_FD, &done, sizeof done) < 0);
}
