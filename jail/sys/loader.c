#include "jail/sys/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "jail/sys/spawn.h"

#define SEGMENTS_MAX 64

/* Sets @segment to the first of this @type in the ELF file @fd. Returns its offset, or 0. */
static size_t
find_segment(int fd, unsigned type, ElfW(Phdr) * segment)
{
    ElfW(Ehdr) header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof *segment)
        return 0;

    for (size_t i = 0; i < MIN(header.e_phnum, SEGMENTS_MAX); i++) {
        size_t offset = header.e_phoff + i * sizeof *segment;
        if (pread(fd, segment, sizeof *segment, (off_t)offset) == sizeof *segment &&
            segment->p_type == type)
            return offset;
    }
    return 0;
}

char *
loader_find(const char *path)
{
    ElfW(Phdr) segment;
    char name[PATH_MAX] = "";
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (find_segment(fd, PT_INTERP, &segment) == 0 ||
        pread(fd, name, MIN(segment.p_filesz, sizeof name - 1), (off_t)segment.p_offset) <= 0 ||
        !g_path_is_absolute(name))
        return NULL;
    return g_strdup(name);
}

/* The kernel refuses a program whose PT_INTERP is empty, and looks for none in an interpreter. Nor
 * does it heed an interpreter's PT_GNU_STACK, which can therefore make room for one. */
int
loader_copy(const char *path)
{
    g_autofree char *bytes = NULL;
    size_t length = 0;
    if (!g_file_get_contents(path, &bytes, &length, NULL))
        return -1;

    ElfW(Phdr) segment;
    g_autofd int copy = helper_memfd(bytes, length, NULL);
    size_t offset = find_segment(copy, PT_GNU_STACK, &segment);
    segment = (ElfW(Phdr)){.p_type = PT_INTERP};
    errno = ENOEXEC;
    return offset != 0 && pwrite(copy, &segment, sizeof segment, (off_t)offset) == sizeof segment
               ? g_steal_fd(&copy)
               : -1;
}
