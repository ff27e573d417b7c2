#include "jail/guard/secrets/record.h"

#include <fcntl.h>
#include <string.h>

#include "jail/sys/host.h"

#define HEADING "slop-masks "
#define DIGESTED_SIZE_MAX (1U << 20)

/* 0 if the file is large, or is no longer as @status has it. */
static guint64
digest_of(const char *path, const struct statx *status)
{
    struct statx after;
    g_autofd int fd = host_open(path, O_RDONLY);
    g_autoptr(GString) text = host_read_fd(fd, DIGESTED_SIZE_MAX);
    if (text == NULL || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &after) < 0 ||
        after.stx_ino != status->stx_ino || text->len != status->stx_size ||
        host_nanoseconds(after.stx_mtime) != host_nanoseconds(status->stx_mtime))
        return 0;

    g_autofree char *hash =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text->str, text->len);
    hash[2 * sizeof(guint64)] = '\0';
    return g_ascii_strtoull(hash, NULL, 16);
}

static guint64
folder_of(const char *path)
{
    struct statx status;
    g_autofree char *folder = g_path_get_dirname(path);
    return host_stat(folder, &status) ? status.stx_ino : 0;
}

Record
record_make(MaskState mask_state, const char *path, const struct statx *status, const char *reason)
{
    bool needs_folder = mask_state == MASK_STATE_MASKED || mask_state == MASK_STATE_LIFTED;
    return (Record){
        .mask_state = mask_state,
        .inode = status->stx_ino,
        .born = host_birth(status),
        .modified = host_nanoseconds(status->stx_mtime),
        .size = status->stx_size,
        .folder = needs_folder ? folder_of(path) : 0,
        .digest = mask_state == MASK_STATE_OWN ? digest_of(path, status) : 0,
        .reason = reason,
        .path = path,
    };
}

int
record_parse_heading(const char *line, char **project)
{
    if (g_str_equal(line, HEADING "1"))
        return 1;
    if (g_str_has_prefix(line, HEADING "2 /") && project != NULL)
        *project = g_uri_unescape_string(line + strlen(HEADING "2 "), NULL);
    return g_str_equal(line, HEADING "2") || g_str_has_prefix(line, HEADING "2 /") ? 2 : 0;
}

void
record_append_heading(GString *text, const char *project)
{
    g_string_append(text, HEADING G_STRINGIFY(RECORD_VERSION));
    if (project != NULL)
        g_string_append_uri_escaped(g_string_append_c(text, ' '), project, "/", FALSE);
    g_string_append_c(text, '\n');
}

static bool
decode(char *text)
{
    if (strchr(text, '%') == NULL)
        return true;
    g_autofree char *plain = g_uri_unescape_string(text, NULL);
    return plain != NULL && g_strlcpy(text, plain, strlen(text) + 1) > 0;
}

bool
record_parse(char *line, int version, Record *record)
{
    const char *letter = strsep(&line, " ");
    if (strlen(letter) != 1 || strchr("mtolMTO", *letter) == NULL)
        return false;

    guint64 numbers[6] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) - (version == 1 ? 2 : 0); i++) {
        char *field = strsep(&line, " "), *end = NULL;
        if (field != NULL)
            numbers[i] = strtoull(field, &end, 10);
        if (end == field || *end != '\0')
            return false;
    }

    char *reason = strsep(&line, " ");
    if (line == NULL || line[0] != '/' || strchr(line, ' ') != NULL || !decode(reason) ||
        !decode(line))
        return false;
    *record = (Record){
        .mask_state = (MaskState)g_ascii_tolower(*letter),
        .is_away = g_ascii_isupper(*letter),
        .inode = numbers[0],
        .born = (gint64)numbers[1],
        .modified = (gint64)numbers[2],
        .size = numbers[3],
        .folder = numbers[4],
        .digest = numbers[5],
        .reason = reason,
        .path = line,
    };
    return true;
}

void
record_append(GString *text, const Record *record)
{
    char letter = (char)record->mask_state;
    g_string_append_printf(text,
                           "%c %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
                           " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " ",
                           record->is_away ? g_ascii_toupper(letter) : letter, record->inode,
                           record->born, record->modified, record->size, record->folder,
                           record->digest);
    g_string_append_uri_escaped(text, record->reason, NULL, FALSE);
    g_string_append_c(text, ' ');
    g_string_append_uri_escaped(text, record->path, "/", FALSE);
    g_string_append_c(text, '\n');
}

bool
record_is_current(const Record *record, const struct statx *status)
{
    return record->inode == status->stx_ino && record->born == host_birth(status) &&
           record->modified == host_nanoseconds(status->stx_mtime) &&
           record->size == status->stx_size;
}

/* An inode's number alone is soon another file's. */
bool
record_is_of(const Record *record, const struct statx *status)
{
    return record->born != 0
               ? record->inode == status->stx_ino && record->born == host_birth(status)
               : record_is_current(record, status);
}

bool
record_is_in_place(const Record *record)
{
    struct statx status;
    return host_stat(record->path, &status) && record_is_of(record, &status);
}

bool
record_has_its_folder(const Record *record)
{
    return record->folder != 0 && record->folder == folder_of(record->path);
}

bool
record_has_content(const Record *record, const char *path, const struct statx *status)
{
    return record_is_current(record, status) ||
           (record->digest != 0 && record->size == status->stx_size &&
            record->digest == digest_of(path, status));
}
