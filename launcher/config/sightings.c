#include "launcher/config/sightings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    FIELD_KIND,
    FIELD_EXPOSED,
    FIELD_INODE,
    FIELD_BIRTH,
    FIELD_ORIGIN,
    FIELD_PATH,
    FIELD_COUNT
};

static const char *
unescape(Sightings *sightings, const char *text)
{
    if (strchr(text, '\\') == NULL)
        return text;
    g_autofree char *plain = g_strcompress(text);
    return g_string_chunk_insert(sightings->texts, plain);
}

static void
read_line(Sightings *sightings, char *line)
{
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        fields[i] = line;
        if ((line = strchr(line, '\t')) == NULL)
            return;
        *line++ = '\0';
    }

    Sighting sighting = {*fields[FIELD_KIND],
                         unescape(sightings, fields[FIELD_ORIGIN]),
                         unescape(sightings, fields[FIELD_PATH]),
                         *fields[FIELD_EXPOSED] != '0',
                         strtoull(fields[FIELD_INODE], NULL, 10),
                         strtoll(fields[FIELD_BIRTH], NULL, 10)};
    g_array_append_val(sightings->all, sighting);
}

Sightings *
sightings_load(const Places *places, const char *cached, GError **error)
{
    g_autofree char *file = g_build_filename(places->state, "sightings", NULL);
    char *text = g_strdup(cached);
    if (text == NULL && !g_file_get_contents(file, &text, &(gsize){0}, NULL) && errno != ENOENT)
        return fail_null(error, "cannot read %s: %m", file);

    Sightings *sightings = g_new(Sightings, 1);
    *sightings = (Sightings){g_steal_pointer(&file), g_array_new(FALSE, FALSE, sizeof(Sighting)),
                             .text = text, .texts = g_string_chunk_new(PATH_MAX)};
    for (char *line; (line = strsep(&text, "\n")) != NULL;)
        read_line(sightings, line);
    sightings->saved = sightings->all->len;
    return sightings;
}

void
sightings_free(Sightings *sightings)
{
    g_free(sightings->file);
    g_array_unref(sightings->all);
    g_free(sightings->text);
    g_string_chunk_free(sightings->texts);
    g_free(sightings);
}

bool
sightings_have(const Sightings *sightings, const Sighting *sighting)
{
    for (unsigned i = 0; i < sightings->all->len; i++) {
        const Sighting *other = SIGHTING(sightings, i);
        if (other->inode == sighting->inode && other->birth == sighting->birth &&
            other->kind == sighting->kind && g_str_equal(other->origin, sighting->origin) &&
            g_str_equal(other->path, sighting->path))
            return true;
    }
    return false;
}

const char *
sightings_find_file(const Sightings *sightings)
{
    for (unsigned i = sightings->all->len; i-- > 0;) {
        const Sighting *seen = SIGHTING(sightings, i);
        if (seen->kind == SIGHTING_FILE)
            return access(seen->origin, F_OK) == 0 ? seen->origin : NULL;
    }
    return NULL;
}

bool
sightings_add(Sightings *sightings, Sighting sighting)
{
    if (sighting.kind != SIGHTING_FILE && sightings_have(sightings, &sighting))
        return false;
    sighting.origin = g_string_chunk_insert(sightings->texts, sighting.origin);
    sighting.path = g_string_chunk_insert(sightings->texts, sighting.path);
    g_array_append_val(sightings->all, sighting);
    return true;
}

void
sighting_spell(const Sighting *seen, GString *lines)
{
    g_autofree char *origin = g_strescape(seen->origin, NULL);
    g_autofree char *path = g_strescape(seen->path, NULL);
    g_string_append_printf(lines, "\n%c\t%d\t%" G_GUINT64_FORMAT "\t%" G_GINT64_FORMAT "\t%s\t%s\t",
                           seen->kind, seen->is_exposed, seen->inode, seen->birth, origin, path);
}

/* One write appends them, so that launches need no lock. */
bool
sightings_save(Sightings *sightings, GError **error)
{
    if (sightings->saved == sightings->all->len)
        return true;

    g_autoptr(GString) lines = g_string_new(NULL);
    for (unsigned i = sightings->saved; i < sightings->all->len; i++)
        sighting_spell(SIGHTING(sightings, i), lines);

    g_autofree char *folder = g_path_get_dirname(sightings->file);
    g_mkdir_with_parents(folder, 0700);
    g_autofd int fd = open(sightings->file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        errno = ENOSPC; /* which is why a write falls short */
    if (fd < 0 || write(fd, lines->str, lines->len) != (ssize_t)lines->len || fsync(fd) < 0)
        return fail_with(error, "cannot write %s: %m", sightings->file);
    sightings->saved = sightings->all->len;
    return true;
}
