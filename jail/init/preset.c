#include "jail/init/preset.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_SIZE_MAX (16 << 20)

static bool
array_holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Returns whether @document changed. */
static bool
merge(json_t *document, json_t *wanted)
{
    bool changed = false;
    const char *key;
    json_t *value;

    json_object_foreach(wanted, key, value) {
        json_t *present = json_object_get(document, key);
        if (json_is_object(value) && json_is_object(present)) {
            changed |= merge(present, value);
        } else if (json_is_array(value) && json_is_array(present)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                if (!array_holds(present, json_array_get(value, i)))
                    changed |= json_array_append(present, json_array_get(value, i)) == 0;
        } else if (!json_equal(present, value)) {
            changed |= json_object_set(document, key, value) == 0;
        }
    }
    return changed;
}

static json_t *
load(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT ? json_object() : NULL;
    if (!S_ISREG(status.st_mode) || status.st_size > FILE_SIZE_MAX)
        return NULL;
    return json_load_file(path, JSON_ALLOW_NUL, NULL);
}

static void
save(const char *path, const json_t *document)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return;

    int fd = mkostemp(draft, O_CLOEXEC);
    FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (file == NULL)
        return;
    bool written = json_dumpf(document, file, JSON_INDENT(2)) == 0;
    if (fclose(file) != 0 || !written || rename(draft, path) < 0)
        unlink(draft);
}

void
preset_apply(const char *path, const char *json)
{
    json_auto_t *wanted = json_loads(json, 0, NULL);
    json_auto_t *document = load(path);
    if (json_is_object(document) && merge(document, wanted))
        save(path, document);
}
