#include "jail/guard/git/index.h"

#include <limits.h>
#include <string.h>

#include "jail/guard/git/directory.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

/* From gitformat-index. */
#define HEADER_SIZE 12
#define STATUS_SIZE 40
#define MODIFIED_OFFSET 8
#define MODE_OFFSET 24
#define MODE_SUBMODULE 0160000
#define FLAG_EXTENDED 0x4000
#define NAME_LENGTH_MASK 0xfff
#define SHA1_SIZE 20
#define SHA256_SIZE 32

#define BLOB_SIZE_MAX (64U << 20)

/* Going through an index's entries. */
typedef struct {
    const guint8 *at;
    const guint8 *end;
    size_t hash_size;
    guint32 version;
    guint32 left;

    /* The entry that was read last. */
    const guint8 *entry;
    size_t head_size; /* up to its name */
    char name[PATH_MAX];
    size_t name_length;
} IndexReader;

/* The last that this thread asked about. */
static _Thread_local struct {
    char *file;
    struct statx status;
    size_t hash_size;
    bool only_submodules; /* which is much quicker */
    GHashTable *entries;  /* a name to its status and hash */
} loaded;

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
shorten(IndexReader *reader, const guint8 *at)
{
    size_t drop = 0;
    for (int count = 0; at < reader->end && count < 4; count++) {
        drop = (count > 0 ? (drop + 1) << 7 : 0) | (*at & 0x7f);
        if (*at++ & 0x80)
            continue;
        if (drop > reader->name_length)
            return NULL;
        reader->name_length -= drop;
        return at;
    }
    return NULL;
}

static size_t
padded(size_t size)
{
    return (size + 8) & ~(size_t)7;
}

static bool
read_entry(IndexReader *reader)
{
    size_t room = (size_t)(reader->end - reader->at), fixed = STATUS_SIZE + reader->hash_size + 2;
    if (reader->left == 0 || room < fixed + 2)
        return false;
    guint32 flags = number_at(reader->at + fixed - 2, 2);
    reader->entry = reader->at;
    reader->head_size = fixed + (flags & FLAG_EXTENDED ? 2 : 0);

    const guint8 *name = reader->entry + reader->head_size;
    if (reader->version == 4)
        name = shorten(reader, name);
    else
        reader->name_length = 0;
    const guint8 *nul = name != NULL ? memchr(name, '\0', (size_t)(reader->end - name)) : NULL;
    if (nul == NULL || reader->name_length + (size_t)(nul - name) != (flags & NAME_LENGTH_MASK))
        return false;

    memcpy(reader->name + reader->name_length, name, (size_t)(nul - name) + 1);
    reader->name_length = flags & NAME_LENGTH_MASK;
    reader->at =
        reader->version == 4 ? nul + 1 : reader->at + MIN(room, padded((size_t)(nul - reader->at)));
    reader->left--;
    return true;
}

static bool
is_submodule(const guint8 *entry)
{
    return (number_at(entry + MODE_OFFSET, 4) & S_IFMT) == MODE_SUBMODULE;
}

static bool
makes_sense(IndexReader trial, bool *has_submodule)
{
    *has_submodule = false;
    while (read_entry(&trial))
        *has_submodule |= trial.name_length > 0 && is_submodule(trial.entry);
    return trial.left == 0;
}

/* The file does not say which hash it uses. One that makes sense with both could hide a submodule.
 */
static bool
reader_start(IndexReader *reader, const GString *text)
{
    if (text == NULL || text->len < HEADER_SIZE || memcmp(text->str, "DIRC", 4) != 0)
        return false;

    bool has_submodule;
    const guint8 *bytes = (const guint8 *)text->str;
    *reader = (IndexReader){bytes + HEADER_SIZE, bytes + text->len, SHA256_SIZE,
                            number_at(bytes + 4, 4), number_at(bytes + 8, 4)};
    bool is_sha256 = makes_sense(*reader, &has_submodule);
    reader->hash_size = SHA1_SIZE;
    if (makes_sense(*reader, &(bool){false}))
        return !is_sha256 || !has_submodule;
    reader->hash_size = SHA256_SIZE;
    return is_sha256;
}

/* After the entries: the extension called @name, with its heading; or NULL. */
static const guint8 *
find_extension(const IndexReader *reader, const char *name, size_t *size)
{
    for (const guint8 *at = reader->at;
         reader->end - at >= 8 && (*size = number_at(at + 4, 4)) <= (size_t)(reader->end - at) - 8;
         at += 8 + *size)
        if (memcmp(at, name, 4) == 0)
            return at;
    return NULL;
}

/* A name comes again in a conflict, and in a shared index. Once a submodule, it stays one. */
static void
load_entries(IndexReader *reader)
{
    while (read_entry(reader))
        if (is_submodule(reader->entry) ||
            (!loaded.only_submodules && !g_hash_table_contains(loaded.entries, reader->name)))
            g_hash_table_insert(loaded.entries, g_strdup(reader->name),
                                memcpy(g_malloc0(STATUS_SIZE + SHA256_SIZE), reader->entry,
                                       STATUS_SIZE + reader->hash_size));
}

/* A split index has most of its entries in a second file. Those that it has deleted count too. */
static void
load_shared(const char *directory, IndexReader *reader)
{
    size_t size;
    const guint8 *link = find_extension(reader, "link", &size);
    if (link == NULL || size < reader->hash_size)
        return;

    g_autoptr(GString) path = g_string_append(g_string_new(directory), "/sharedindex.");
    for (size_t i = 0; i < reader->hash_size; i++)
        g_string_append_printf(path, "%02x", link[8 + i]);
    g_autoptr(GString) text = host_read(path->str, GIT_INDEX_SIZE_MAX);
    if (reader_start(reader, text))
        load_entries(reader);
}

/* Returns false if @top is no checkout. */
static bool
load(const char *top, bool only_submodules)
{
    g_autofree char *directory = git_directory_of(top);
    if (directory == NULL)
        return false;

    struct statx status;
    g_autofree char *file = g_build_filename(directory, "index", NULL);
    host_stat(file, &status);
    if (g_strcmp0(file, loaded.file) == 0 && (only_submodules || !loaded.only_submodules) &&
        status.stx_ino == loaded.status.stx_ino &&
        host_nanoseconds(status.stx_ctime) == host_nanoseconds(loaded.status.stx_ctime))
        return true;

    if (loaded.entries == NULL)
        loaded.entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_remove_all(loaded.entries);
    g_autoptr(GString) text = host_read(file, GIT_INDEX_SIZE_MAX);
    g_free(loaded.file);
    loaded.file = g_steal_pointer(&file);
    loaded.status = status;
    loaded.only_submodules = only_submodules;

    IndexReader reader;
    if (reader_start(&reader, text)) {
        loaded.hash_size = reader.hash_size;
        load_entries(&reader);
        load_shared(directory, &reader);
    }
    return true;
}

static const guint8 *
find(const char *path)
{
    g_autofree char *top = g_strdup(path);
    while (strrchr(top, '/') != top) {
        *strrchr(top, '/') = '\0';
        if (views_find(top) == NULL)
            break;
        if (load(top, false))
            return g_hash_table_lookup(loaded.entries, path + strlen(top) + 1);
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
    return path_is_within(path, top) && !g_str_equal(path, top) && load(top, false) &&
           g_hash_table_find(loaded.entries, is_below, (void *)(path + strlen(top) + 1)) != NULL;
}

static GChecksum *
checksum_new(size_t hash_size)
{
    return g_checksum_new(hash_size == SHA1_SIZE ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
}

static bool
is_blob(const guint8 *entry, size_t hash_size, const char *bytes, size_t length)
{
    g_autoptr(GChecksum) sum = checksum_new(hash_size);
    g_autofree char *header = g_strdup_printf("blob %zu", length);
    g_checksum_update(sum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(sum, (const guchar *)bytes, (gssize)length);
    guint8 hash[SHA256_SIZE];
    g_checksum_get_digest(sum, hash, &(gsize){sizeof hash});
    return memcmp(hash, entry + STATUS_SIZE, hash_size) == 0;
}

bool
git_index_holds_content(const char *path)
{
    const guint8 *entry = find(path);
    g_autoptr(GString) text = entry != NULL ? host_read(path, BLOB_SIZE_MAX) : NULL;
    return text != NULL && text->len > 0 && is_blob(entry, loaded.hash_size, text->str, text->len);
}

bool
git_index_holds_instead(const char *path, const GString *text)
{
    struct statx status;
    const guint8 *entry = find(path);
    return entry != NULL && host_stat(path, &status) && status.stx_size > 0 &&
           (is_blob(entry, loaded.hash_size, "", 0) ||
            (is_blob(entry, loaded.hash_size, text->str, text->len) &&
             !git_index_holds_content(path)));
}

bool
git_index_holds_blob(const char *path, const char *hash)
{
    const guint8 *entry = find(path);
    g_autofree char *own =
        entry != NULL ? g_base64_encode(entry + STATUS_SIZE, loaded.hash_size) : NULL;
    return g_strcmp0(own, hash) == 0;
}

GStrv
git_index_list_submodules(const char *top, bool afresh)
{
    if (afresh)
        g_clear_pointer(&loaded.file, g_free);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    if (!load(top, true))
        return g_strv_builder_end(paths);

    GHashTableIter iter;
    void *name, *entry;
    for (g_hash_table_iter_init(&iter, loaded.entries);
         g_hash_table_iter_next(&iter, &name, &entry);) {
        g_autofree char *path = is_submodule(entry) ? g_canonicalize_filename(name, top) : NULL;
        if (path != NULL && path_is_within(path, top) && !g_str_equal(path, top))
            g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}

static bool
is_plain_path(const char *name)
{
    g_autofree char *marked = g_strconcat("/", name, "/", NULL);
    return strstr(marked, "//") == NULL && strstr(marked, "/./") == NULL &&
           strstr(marked, "/../") == NULL && strcasestr(marked, "/.git/") == NULL;
}

/* An entry that comes from a commit has no time. Nor has one that git only intends to add. */
static bool
is_from_file(const IndexReader *reader)
{
    return (number_at(reader->entry + MODIFIED_OFFSET, 4) != 0 ||
            is_blob(reader->entry, reader->hash_size, "", 0)) &&
           is_plain_path(reader->name);
}

/* The last extension may give offsets, at which git's threads then read, whatever is there. */
static const char *
find_offsets(const GString *text)
{
    size_t tail = MIN(text->len, 8 + 4 + 2 * SHA256_SIZE);
    for (const char *at = text->str + text->len - tail; at + 8 < text->str + text->len; at++)
        if (memcmp(at, "EOIE\0\0\0", 7) == 0 &&
            (at[7] == 4 + SHA1_SIZE || at[7] == 4 + SHA256_SIZE))
            return at;
    return NULL;
}

static void
append_checksum(GString *text, size_t hash_size)
{
    guint8 hash[SHA256_SIZE];
    g_autoptr(GChecksum) sum = checksum_new(hash_size);
    g_checksum_update(sum, (const guchar *)text->str, (gssize)text->len);
    g_checksum_get_digest(sum, hash, &(gsize){sizeof hash});
    g_string_append_len(text, (const char *)hash, (gssize)hash_size);
}

void
git_index_drop_offsets(GString *text)
{
    const char *at = find_offsets(text);
    size_t hash_size = at != NULL ? (size_t)at[7] - 4 : 0;
    if (at != NULL)
        append_checksum(g_string_truncate(text, (size_t)(at - text->str)), hash_size);
}

bool
git_index_review(const GString *text, bool (*may_be_masked)(const char *), IndexReview *review)
{
    IndexReader reader;
    *review = (IndexReview){g_ptr_array_new_with_free_func(g_free), link_list_new()};
    if (!reader_start(&reader, text) || find_offsets(text) != NULL)
        return false;

    while (read_entry(&reader)) {
        if (is_submodule(reader.entry)) {
            if (!is_plain_path(reader.name))
                return false;
            g_ptr_array_add(review->submodules, g_strdup(reader.name));
        } else if (may_be_masked != NULL && may_be_masked(reader.name) && is_from_file(&reader)) {
            g_autofree char *hash = g_base64_encode(reader.entry + STATUS_SIZE, reader.hash_size);
            link_list_add(review->staged, reader.name, hash);
        }
    }
    return true;
}

void
index_review_clear(IndexReview *review)
{
    g_clear_pointer(&review->submodules, g_ptr_array_unref);
    g_clear_pointer(&review->staged, g_ptr_array_unref);
}

/* As version 3 has it, with the status and the hash of @entry. */
static void
append_entry(GString *text, const IndexReader *reader, const guint8 *entry)
{
    size_t start = text->len, known = STATUS_SIZE + reader->hash_size;
    g_string_append_len(text, (const char *)entry, (gssize)known);
    g_string_append_len(text, (const char *)reader->entry + known,
                        (gssize)(reader->head_size - known));
    g_string_append(text, reader->name);
    while (text->len < start + padded(reader->head_size + reader->name_length))
        g_string_append_c(text, '\0');
}

/* Its other extensions are caches, which git makes again. */
static void
append_ending(GString *text, const IndexReader *reader)
{
    static const char *const needed[] = {"REUC", "sdir"};
    for (size_t i = 0, size; i < G_N_ELEMENTS(needed); i++) {
        const guint8 *extension = find_extension(reader, needed[i], &size);
        if (extension != NULL)
            g_string_append_len(text, (const char *)extension, (gssize)size + 8);
    }
    append_checksum(text, reader->hash_size);
}

GString *
git_index_unstage(const GString *text, const char *top, const GPtrArray *names)
{
    IndexReader reader;
    if (!reader_start(&reader, text) || !load(top, false))
        return NULL;

    g_autoptr(GHashTable) unwanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < names->len; i++)
        g_hash_table_add(unwanted, names->pdata[i]);
    g_autoptr(GString) fresh = g_string_new_len("DIRC\0\0\0\3\0\0\0\0", HEADER_SIZE);
    guint32 count = 0;
    while (read_entry(&reader) && fresh->len < GIT_INDEX_SIZE_MAX) {
        const guint8 *entry = g_hash_table_contains(unwanted, reader.name)
                                  ? g_hash_table_lookup(loaded.entries, reader.name)
                                  : reader.entry;
        if (entry != NULL)
            append_entry(fresh, &reader, entry);
        count += entry != NULL;
    }
    if (fresh->len >= GIT_INDEX_SIZE_MAX || find_extension(&reader, "link", &(size_t){0}) != NULL)
        return NULL;

    memcpy(fresh->str + 8, &(guint32){GUINT32_TO_BE(count)}, sizeof count);
    append_ending(fresh, &reader);
    return g_steal_pointer(&fresh);
}
