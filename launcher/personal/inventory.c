#include "launcher/personal/inventory.h"

#include <fcntl.h>
#include <string.h>

#include "broker/wire.h"

#define SIGNATURE_SIZE 48
#define GLOB "|"
#define ABSENT "-"                  /* the signature of what is not there */
#define SETTLING_MICROSECONDS 20000 /* more than a tick of the kernel's clock */

/* This runs for each file at each launch, so it allocates nothing. */
static void
sign(const struct statx *status, gint64 now, char signature[SIGNATURE_SIZE])
{
    gint64 changed = host_nanoseconds(status->stx_ctime);
    const guint64 facts[] = {status->stx_ino, (guint64)changed, status->stx_size};
    for (size_t i = 0; changed / 1000 <= now - SETTLING_MICROSECONDS && i < G_N_ELEMENTS(facts);
         i++) {
        for (guint64 rest = facts[i]; rest > 0; rest >>= 6)
            *signature++ = (char)('0' + (rest & 63));
        *signature++ = '.';
    }
    *signature = '\0';
}

char *
inventory_sign(const struct statx *status)
{
    char signature[SIGNATURE_SIZE];
    sign(status, g_get_real_time(), signature);
    return g_strdup(signature);
}

static void
sign_path(int folder, const char *path, gint64 now, struct statx *status,
          char signature[SIGNATURE_SIZE])
{
    if (statx(folder, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, status) == 0)
        sign(status, now, signature);
    else
        g_strlcpy(signature, ABSENT, SIGNATURE_SIZE);
}

/* @entry is GLOB, a folder, GLOB and a pattern. */
static GStrv
sign_glob(const char *entry, char signature[SIGNATURE_SIZE])
{
    const char *pattern = strrchr(entry, *GLOB);
    g_autofree char *folder = g_strndup(entry + 1, (size_t)MAX(pattern - entry - 1, 0));
    GStrv matches = path_glob(folder, pattern + 1);
    g_autofree char *all = g_strjoinv("\n", matches);
    g_autofree char *digest = ledger_digest(&(GString){all, strlen(all)});
    g_strlcpy(signature, digest, SIGNATURE_SIZE);
    return matches;
}

GStrv
inventory_glob(Inventory *inventory, const char *folder, const char *pattern)
{
    char signature[SIGNATURE_SIZE];
    g_autofree char *entry = g_strconcat(GLOB, folder, GLOB, pattern, NULL);
    GStrv matches = sign_glob(entry, signature);
    g_string_append_printf(inventory->stamp, "%s %s%c", signature, entry, '\0');
    return matches;
}

bool
inventory_watch(Inventory *inventory, const char *path, struct statx *status)
{
    char signature[SIGNATURE_SIZE];
    sign_path(AT_FDCWD, path, g_get_real_time(), status, signature);
    if (g_hash_table_add(inventory->watched, g_strdup(path)))
        g_string_append_printf(inventory->stamp, "%s %s%c", signature, path, '\0');
    return !g_str_equal(signature, ABSENT);
}

bool
inventory_stamp_holds(const char *folder, const char *start, const char *end)
{
    g_autofd int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t skipped = strlen(folder) + 1;
    gint64 now = g_get_real_time();
    for (; start < end; start += strlen(start) + 1) {
        size_t length = strcspn(start, " ");
        if (length == 0 || start[length] == '\0')
            return false;
        const char *path = start + length + 1;
        char signature[SIGNATURE_SIZE];
        if (*path == *GLOB)
            g_strfreev(sign_glob(path, signature));
        else if (g_str_has_prefix(path, folder) && path[skipped - 1] == '/') /* the shorter way */
            sign_path(fd, path + skipped, now, &(struct statx){0}, signature);
        else
            sign_path(AT_FDCWD, path, now, &(struct statx){0}, signature);
        if (strlen(signature) != length || memcmp(signature, start, length) != 0)
            return false;
    }
    return true;
}

void
inventory_add_lack(Inventory *inventory, const char *path, const char *why, const char *command)
{
    json_t *lacks = json_object_get(inventory->summary, "lacks");
    json_auto_t *lack =
        json_pack("{so ss ss*}", "path", wire_path_new(path), "why", why, "command", command);
    if (!json_equal(lack, json_array_get(lacks, json_array_size(lacks) - 1)))
        json_array_append(lacks, lack);
}

char *
inventory_name(const Places *places, const Agent *agent)
{
    g_autofree char *folder = agent_settings_folder(agent, places->real_home);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    return g_strdup_printf("%s-%.8s", agent->name, hash);
}

const Part *
personal_part(const Agent *agent, const json_t *entry)
{
    return &agent->parts[json_integer_value(json_object_get(entry, "part"))];
}

static void
item_free(void *item)
{
    g_free(((InventoryItem *)item)->text);
    g_free(item);
}

Inventory *
inventory_new(const Places *places, const Agent *agent)
{
    g_autofree char *name = inventory_name(places, agent);
    Inventory *inventory = g_new(Inventory, 1);
    *inventory = (Inventory){agent,
                             places,
                             ledger_open(places, name, g_getenv(agent_settings_variable(agent))),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             g_string_new(NULL),
                             json_pack("{s[] s{} s{} s{} s[] s[] s[]}", "parts", "settings",
                                       "rules", "places", "mounts", "programs", "lacks")};
    return inventory;
}

void
inventory_free(Inventory *inventory)
{
    ledger_free(inventory->ledger);
    g_hash_table_unref(inventory->items);
    g_hash_table_unref(inventory->watched);
    g_string_free(inventory->stamp, TRUE);
    json_decref(inventory->summary);
    g_free(inventory);
}
