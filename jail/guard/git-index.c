#include "jail/guard/git-index.h"

#include <limits.h>
#include <string.h>

#include "jail/fs/path.h"
#include "jail/guard/host.h"
#include "jail/guard/view.h"

/* From gitformat-index. */
#define HEADER_SIZE 12
#define STATUS_SIZE 40
#define MODE_OFFSET 24
#define MODE_SUBMODULE 0160000
#define FLAG_EXTENDED 0x4000
#define NAME_LENGTH_MASK 0xfff
#define SHA1_SIZE 20
#define SHA256_SIZE 32

#define BLOB_SIZE_MAX (64U << 20)

typedef struct {
    guint8 hash[SHA256_SIZE];
    bool is_submodule;
} Entry;

/* The last that was asked about. */
static struct {
    char *file;
    struct statx status;
    size_t hash_size;
    bool only_submodules; /* which is much quicker */
    GHashTable *entries;
} loaded;

char *
git_directory_of(const char *top)
{
    g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
    unsigned type = host_type(dot_git);
    if (type != S_IFREG)
        return type == S_IFDIR   ? g_steal_pointer(&dot_git)
               : type == S_IFLNK ? host_read_link(dot_git)
                                 : NULL;

    g_autoptr(GString) text = host_read(dot_git, PATH_MAX);
    if (text == NULL || !g_str_has_prefix(text->str, "gitdir: "))
        return NULL;
    return g_canonicalize_filename(g_strchomp(text->str + strlen("gitdir: ")), top);
}

static guint32
number_at(const guint8 *bytes, int width)
{
    guint32 number = 0;
    for (int i = 0; i < width; i++)
        number = number << 8 | bytes[i];
    return number;
}

/* Version 4 says how much of the previous name to drop. Returns the place after that, or NULL. */
static const guint8 *
shorten(GString *name, const guint8 *at, const guint8 *end)
{
    size_t drop = 0;
    for (int count = 0; at < end && count < 4; count++) {
        drop = (count > 0 ? (drop + 1) << 7 : 0) | (*at & 0x7f);
        if (*at++ & 0x80)
            continue;
        if (drop > name->len)
            return NULL;
        g_string_truncate(name, name->len - drop);
        return at;
    }
    return NULL;
}

/* Returns the next entry's place, or NULL. */
static const guint8 *
read_entry(const guint8 *start, const guint8 *end, guint32 version, GString *name)
{
    size_t fixed = STATUS_SIZE + loaded.hash_size + 2;
    if ((size_t)(end - start) < fixed + 2)
        return NULL;
    guint32 flags = number_at(start + fixed - 2, 2);
    const guint8 *at = start + fixed + (flags & FLAG_EXTENDED ? 2 : 0);
    if (version == 4)
        at = shorten(name, at, end);
    else
        g_string_truncate(name, 0);

    const guint8 *nul = at != NULL ? memchr(at, '\0', (size_t)(end - at)) : NULL;
    if (nul == NULL)
        return NULL;
    g_string_append_len(name, (const char *)at, nul - at);
    if (name->len >= PATH_MAX || name->len != (flags & NAME_LENGTH_MASK))
        return NULL;

    /* A name comes again in a conflict, and in a shared index. Once a submodule, it stays one. */
    const Entry *earlier = g_hash_table_lookup(loaded.entries, name->str);
    Entry entry = {.is_submodule = number_at(start + MODE_OFFSET, 4) == MODE_SUBMODULE ||
                                   (earlier != NULL && earlier->is_submodule)};
    memcpy(entry.hash, start + STATUS_SIZE, loaded.hash_size);
    if (entry.is_submodule || !loaded.only_submodules)
        g_hash_table_insert(loaded.entries, g_strdup(name->str), g_memdup2(&entry, sizeof entry));
    return version == 4
               ? nul + 1
               : start + MIN((size_t)(end - start), ((size_t)(nul - start) + 8) & ~(size_t)7);
}

/* Returns where the extensions begin, or NULL. */
static const guint8 *
read_entries(const GString *text)
{
    const guint8 *at = text != NULL ? (const guint8 *)text->str : NULL;
    if (text == NULL || text->len < HEADER_SIZE || memcmp(at, "DIRC", 4) != 0)
        return NULL;

    const guint8 *end = at + text->len;
    guint32 version = number_at(at + 4, 4), count = number_at(at + 8, 4);
    g_autoptr(GString) name = g_string_new(NULL);
    for (at += HEADER_SIZE; at != NULL && count > 0; count--)
        at = read_entry(at, end, version, name);
    return at;
}

/* A split index has most of its entries in a second file. Those that it has deleted count too. */
static void
read_shared(const char *directory, const guint8 *at, const guint8 *end)
{
    for (size_t size; end - at >= 8 && (size = number_at(at + 4, 4)) <= (size_t)(end - at) - 8;
         at += 8 + size) {
        if (memcmp(at, "link", 4) != 0 || size < loaded.hash_size)
            continue;
        g_autoptr(GString) path = g_string_append(g_string_new(directory), "/sharedindex.");
        for (size_t i = 0; i < loaded.hash_size; i++)
            g_string_append_printf(path, "%02x", at[8 + i]);
        g_autoptr(GString) text = host_read(path->str, GIT_INDEX_SIZE_MAX);
        read_entries(text);
        return;
    }
}

/* The file does not say which hash it uses, but makes sense with only one. */
static void
load(const char *directory, bool only_submodules)
{
    struct statx status;
    g_autofree char *file = g_build_filename(directory, "index", NULL);
    host_stat(file, &status);
    if (g_strcmp0(file, loaded.file) == 0 && (only_submodules || !loaded.only_submodules) &&
        status.stx_ino == loaded.status.stx_ino &&
        host_nanoseconds(status.stx_ctime) == host_nanoseconds(loaded.status.stx_ctime))
        return;

    if (loaded.entries == NULL)
        loaded.entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) text = host_read(file, GIT_INDEX_SIZE_MAX);
    g_free(loaded.file);
    loaded.file = g_steal_pointer(&file);
    loaded.status = status;
    loaded.only_submodules = only_submodules;
    for (loaded.hash_size = SHA1_SIZE; loaded.hash_size <= SHA256_SIZE;
         loaded.hash_size += SHA256_SIZE - SHA1_SIZE) {
        g_hash_table_remove_all(loaded.entries);
        const guint8 *rest = read_entries(text);
        if (rest != NULL) {
            read_shared(directory, rest, (const guint8 *)text->str + text->len);
            return;
        }
    }
    g_hash_table_remove_all(loaded.entries);
}

static const Entry *
find(const char *path)
{
    g_autofree char *top = g_strdup(path);
    while (strrchr(top, '/') != top) {
        *strrchr(top, '/') = '\0';
        if (views_find(top) == NULL)
            break;
        g_autofree char *directory = git_directory_of(top);
        if (directory != NULL) {
            load(directory, false);
            return g_hash_table_lookup(loaded.entries, path + strlen(top) + 1);
        }
    }
    return NULL;
}

bool
git_index_tracks(const char *path)
{
    return find(path) != NULL;
}

static gboolean
is_below(void *name, void *entry, void *folder)
{
    return path_is_within(name, folder);
}

bool
git_index_tracks_any(const char *top, const char *path)
{
    g_autofree char *directory =
        path_is_within(path, top) && !g_str_equal(path, top) ? git_directory_of(top) : NULL;
    if (directory == NULL)
        return false;
    load(directory, false);
    return g_hash_table_find(loaded.entries, is_below, (void *)(path + strlen(top) + 1)) != NULL;
}

static bool
is_blob(const Entry *entry, const char *bytes, size_t length)
{
    g_autoptr(GChecksum) sum =
        g_checksum_new(loaded.hash_size == SHA1_SIZE ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    g_autofree char *header = g_strdup_printf("blob %zu", length);
    g_checksum_update(sum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(sum, (const guchar *)bytes, (gssize)length);
    guint8 hash[SHA256_SIZE];
    g_checksum_get_digest(sum, hash, &(gsize){sizeof hash});
    return memcmp(hash, entry->hash, loaded.hash_size) == 0;
}

bool
git_index_holds_content(const char *path)
{
    const Entry *entry = find(path);
    g_autoptr(GString) text = entry != NULL ? host_read(path, BLOB_SIZE_MAX) : NULL;
    return text != NULL && text->len > 0 && is_blob(entry, text->str, text->len);
}

bool
git_index_holds_nothing(const char *path)
{
    struct statx status;
    const Entry *entry = find(path);
    return entry != NULL && is_blob(entry, "", 0) && host_stat(path, &status) &&
           status.stx_size > 0;
}

GStrv
git_index_list_submodules(const char *top)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autofree char *directory = git_directory_of(top);
    if (directory == NULL)
        return g_strv_builder_end(paths);

    load(directory, true);
    GHashTableIter iter;
    void *name, *entry;
    for (g_hash_table_iter_init(&iter, loaded.entries);
         g_hash_table_iter_next(&iter, &name, &entry);) {
        g_autofree char *path =
            ((const Entry *)entry)->is_submodule ? g_canonicalize_filename(name, top) : NULL;
        if (path != NULL && path_is_within(path, top) && !g_str_equal(path, top))
            g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}
