#include "launcher/personal/inventory.h"

#include <fcntl.h>
#include <string.h>

#include "broker/wire.h"

#define ABSENT "-"                  /* the signature of what is not there */
#define SETTLING_MICROSECONDS 20000 /* more than a tick of the kernel's clock */

char *
inventory_sign(const struct statx *status)
{
    gint64 changed = host_nanoseconds(status->stx_ctime);
    if (changed / 1000 > g_get_real_time() - SETTLING_MICROSECONDS)
        return g_strdup("");
    return g_strdup_printf("%llx.%" G_GINT64_MODIFIER "x.%llx", status->stx_ino, changed,
                           status->stx_size);
}

static char *
sign_path(const char *path, struct statx *status)
{
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, status) == 0
               ? inventory_sign(status)
               : g_strdup(ABSENT);
}

bool
inventory_watch(Inventory *inventory, const char *path, struct statx *status)
{
    g_autofree char *signature = sign_path(path, status);
    g_string_append_printf(inventory->stamp, "%s %s%c", signature, path, '\0');
    return !g_str_equal(signature, ABSENT);
}

bool
inventory_stamp_holds(const char *start, const char *end)
{
    for (; start < end; start += strlen(start) + 1) {
        size_t length = strcspn(start, " ");
        if (length == 0 || start[length] == '\0')
            return false;
        g_autofree char *signature = sign_path(start + length + 1, &(struct statx){0});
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
                             ledger_open(places, name),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, item_free),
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
    g_string_free(inventory->stamp, TRUE);
    json_decref(inventory->summary);
    g_free(inventory);
}
