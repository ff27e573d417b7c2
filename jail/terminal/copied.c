#include "jail/terminal/copied.h"

#include <string.h>
#include <unistd.h>

#include "jail/terminal/gestures.h"

#define SIGNIFICANT "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* FNV-1a. A collision only refuses a drop. */
static off_t
place_of(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (const char *at = text; (at = strpbrk(at, SIGNIFICANT)) != NULL; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3U;
    return (off_t)((hash ^ hash >> 32) % COPIED_FILE_SIZE);
}

/* As it is spelled, and as the path that it spells. */
static void
find_places(const char *text, off_t places[2])
{
    char path[PATH_MAX];
    places[0] = place_of(text);
    places[1] = gesture_read_path(text, path) ? place_of(path) : places[0];
}

bool
copied_note(int file, const char *text)
{
    const char *start = strpbrk(text, "/" SIGNIFICANT);
    if (start == NULL || (*start != '/' && *start != 'f') || strchr(start, '/') == NULL)
        return true; /* nothing that is taken out of it makes it a path, or a file: URI */

    off_t places[2];
    find_places(text, places);
    return pwrite(file, "x", 1, places[0]) == 1 && pwrite(file, "x", 1, places[1]) == 1;
}

bool
copied_has(int file, const char *text)
{
    off_t places[2];
    char marks[2] = {0};
    find_places(text, places);
    return pread(file, &marks[0], 1, places[0]) < 0 || pread(file, &marks[1], 1, places[1]) < 0 ||
           marks[0] != 0 || marks[1] != 0;
}
