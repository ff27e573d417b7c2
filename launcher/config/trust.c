#include "launcher/config/trust.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "broker/client.h"
#include "launcher/config/config.h"
#include "launcher/error.h"

#define RECORD_START "slop-trust 1\n"

static char *
record_path(const Places *places, const char *path)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_build_filename(places->state, "trust", hash, NULL);
}

static GString *
record_new(const char *path, GBytes *text)
{
    GString *record = g_string_new(RECORD_START);
    g_string_append_len(record, path, (gssize)strlen(path) + 1);
    if (text == NULL)
        return record;
    return g_string_append_len(record, g_bytes_get_data(text, NULL),
                               (gssize)g_bytes_get_size(text));
}

Trust
trust_check(const Places *places, const char *path, GBytes *text)
{
    g_autofree char *file = record_path(places, path);
    g_autofree char *stored = NULL;
    size_t length = 0;
    if (access(file, F_OK) < 0 || !g_file_get_contents(file, &stored, &length, NULL))
        return TRUST_NONE;
    g_autoptr(GString) wanted = record_new(path, text);
    return length == wanted->len && memcmp(stored, wanted->str, length) == 0 ? TRUST_GIVEN
                                                                             : TRUST_CHANGED;
}

char *
trust_find_enclosing(const Places *places, const char *root)
{
    g_autofree char *parent = g_path_get_dirname(root);
    if (path_is_within(places->real_home, parent))
        return NULL;

    g_autofree char *path = g_build_filename(parent, CONFIG_PROJECT_FILE, NULL);
    if (trust_check(places, path, NULL) == TRUST_CHANGED)
        return g_steal_pointer(&path);
    return trust_find_enclosing(places, parent);
}

static bool
register_accounts(const Places *places, const char *path, GBytes *text, GError **error)
{
    g_autoptr(Config) config = config_parse(path, CONFIG_OF_PROJECT, text, places, error);
    if (config == NULL || config->accounts == NULL)
        return config != NULL;

    json_t *declared = json_array();
    config_list_accounts(config, declared);
    g_autoptr(Message) reply = broker_ask_json(
        &places->broker, json_pack("{ss so}", "op", "declare", "declared", declared), error);
    return reply != NULL;
}

bool
trust_give(const Places *places, const char *path, GBytes *text, GError **error)
{
    if (!register_accounts(places, path, text, error))
        return false;

    g_autofree char *file = record_path(places, path);
    g_autofree char *folder = g_path_get_dirname(file);
    g_autoptr(GString) record = record_new(path, text);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(file, record->str, (gssize)record->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

bool
trust_revoke(const Places *places, const char *path, GError **error)
{
    g_autofree char *file = record_path(places, path);
    if (unlink(file) < 0 && errno != ENOENT) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot remove %s: %m", file);
        return false;
    }
    return true;
}

static char *
record_checksum(const char *record, size_t length)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)record, length);
}

json_t *
trust_list_below(const Places *places, const char *root)
{
    json_t *checksums = json_object();
    g_autofree char *folder = g_build_filename(places->state, "trust", NULL);
    g_autoptr(GDir) records = g_dir_open(folder, 0, NULL);
    for (const char *name; records != NULL && (name = g_dir_read_name(records)) != NULL;) {
        g_autofree char *file = g_build_filename(folder, name, NULL);
        g_autofree char *record = NULL;
        size_t length = 0;
        if (!g_file_get_contents(file, &record, &length, NULL) ||
            !g_str_has_prefix(record, RECORD_START) ||
            !path_is_within(record + strlen(RECORD_START), root))
            continue;
        g_autofree char *checksum = record_checksum(record, length);
        json_object_set_new(checksums, name, json_string(checksum));
    }
    return checksums;
}

Trust
trust_check_listed(const json_t *checksums, const char *path, GBytes *text)
{
    g_autofree char *name = record_checksum(path, strlen(path));
    const char *listed = json_string_value(json_object_get(checksums, name));
    g_autoptr(GString) record = record_new(path, text);
    g_autofree char *checksum = record_checksum(record->str, record->len);
    return listed == NULL                  ? TRUST_NONE
           : g_str_equal(listed, checksum) ? TRUST_GIVEN
                                           : TRUST_CHANGED;
}
