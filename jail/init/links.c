#include "jail/init/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"

#define LINKS_MAX 8
#define FILE_SIZE_MAX (1 << 20)

typedef struct {
    char path[PATH_MAX];
    char text[PATH_MAX];
    int held; /* the link itself, as last seen; or -1 */
} PersistentLink;

static PersistentLink links[LINKS_MAX];
static int link_count;

static void
make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

/* Launches that share the directory may be doing the same. */
static bool
place(const PersistentLink *link)
{
    char found[PATH_MAX] = "";
    return symlink(link->text, link->path) == 0 ||
           (readlink(link->path, found, sizeof found - 1) > 0 && strcmp(found, link->text) == 0);
}

/* A file that is in the way is of unknown age, and is kept as PATH.stray. */
static bool
add(const char *path, const char *text)
{
    errno = ENAMETOOLONG;
    if (link_count == LINKS_MAX || strlen(path) >= PATH_MAX || strlen(text) >= PATH_MAX)
        return false;

    PersistentLink *link = &links[link_count++];
    link->held = -1;
    memcpy(link->path, path, strlen(path));
    memcpy(link->text, text, strlen(text));
    make_parents(link->path);
    make_parents(link->text);
    if (place(link))
        return true;

    char stray[PATH_MAX + 64];
    int length = snprintf(stray, sizeof stray, "%s.stray", path);
    if (renameat2(AT_FDCWD, path, AT_FDCWD, stray, RENAME_NOREPLACE) < 0 && errno == EEXIST) {
        snprintf(stray + length, sizeof stray - (size_t)length, ".%lld", (long long)time(NULL));
        renameat2(AT_FDCWD, path, AT_FDCWD, stray, RENAME_NOREPLACE);
    }
    return place(link);
}

static bool
copy_over(const char *from, const char *to, off_t size)
{
    char draft[PATH_MAX + sizeof ".XXXXXX"];
    snprintf(draft, sizeof draft, "%s.XXXXXX", to);
    int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    int copy = source >= 0 ? mkostemp(draft, O_CLOEXEC) : -1;
    bool done =
        copy >= 0 && sendfile(copy, source, NULL, FILE_SIZE_MAX) == size && rename(draft, to) == 0;

    if (copy >= 0 && !done)
        unlink(draft);
    if (copy >= 0)
        close(copy);
    if (source >= 0)
        close(source);
    return done;
}

static void
tend(PersistentLink *link)
{
    struct stat status;
    int found = open(link->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0) {
        /* Not if it was only moved, nor if its whole directory has gone. */
        if (errno == ENOENT && fstat(link->held, &status) == 0 && status.st_nlink == 0 &&
            symlink(link->text, link->path) == 0)
            unlink(link->text);
        return;
    }
    if (link->held >= 0)
        close(link->held);
    link->held = found;
    if (fstat(found, &status) < 0)
        return;
    if (!S_ISREG(status.st_mode) || status.st_size == 0 ||
        !copy_over(link->path, link->text, status.st_size))
        return;

    /* By rename, so that no other Jail sees the link missing. */
    char draft[PATH_MAX + sizeof ".link"];
    snprintf(draft, sizeof draft, "%s.link", link->path);
    if (symlink(link->text, draft) == 0 || errno == EEXIST)
        rename(draft, link->path);
}

bool
links_tend(void)
{
    for (int i = 0; i < link_count; i++)
        tend(&links[i]);
    return link_count > 0;
}

bool
links_make(int conf_fd)
{
    GString conf;
    if (!conf_map(conf_fd, &conf))
        return false;
    for (const char *path = NULL; (path = conf_next(&conf, INIT_CONF_LINK_PATH, path)) != NULL;)
        if (!add(path, conf_next(&conf, INIT_CONF_LINK_TEXT, path)))
            return false;

    links_tend();
    return munmap(conf.str, conf.len) == 0;
}
