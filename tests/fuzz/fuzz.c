#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/sys/channel.h"

#define SEPARATOR "\n====\n"
#define PIECES_MAX 48 /* few enough to fit a socket's buffer */

static char *folder;

int
LLVMFuzzerInitialize(int *count, char ***arguments)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    signal(SIGPIPE, SIG_IGN);

    /* Refusals are reported at these numbers, which must not become a target's sockets. */
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    g_assert_true(dup2(nowhere, CHANNEL_FD) >= 0 && dup2(nowhere, RELAY_CHANNEL_FD) >= 0);

    /* Not secrets_init, which would lock the leak checker out. */
    g_assert_true(sodium_init() >= 0);
    return 0;
}

GString *
fuzz_take_part(const uint8_t **data, size_t *size)
{
    const uint8_t *end = memmem(*data, *size, SEPARATOR, strlen(SEPARATOR));
    size_t length = end != NULL ? (size_t)(end - *data) : *size;
    GString *part = g_string_new_len((const char *)*data, (gssize)length);
    length += end != NULL ? strlen(SEPARATOR) : 0;
    *data += length;
    *size -= length;
    return part;
}

bool
fuzz_contains(const GString *text, const char *wanted)
{
    return memmem(text->str, text->len, wanted, strlen(wanted)) != NULL;
}

static int
remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static void
remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *
fuzz_path(const char *name)
{
    if (folder == NULL) {
        g_autofree char *made = g_dir_make_tmp("slop-fuzz-XXXXXX", NULL);
        g_assert_true(made != NULL && (folder = realpath(made, NULL)) != NULL);
        atexit(remove_folder);
    }
    return g_build_filename(folder, name, NULL);
}

/* Not with O_TRUNC, after which ext4 goes to the disk. */
void
fuzz_write(const char *name, const void *bytes, size_t size)
{
    g_autofree char *path = fuzz_path(name);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_true(access(parent, F_OK) == 0 || g_mkdir_with_parents(parent, 0700) == 0);
    unlink(path);
    g_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    g_assert_true(write(fd, bytes, size) == (ssize_t)size);
}

int
fuzz_socket(const GString *text, bool in_pieces, int *far)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, in_pieces ? SOCK_SEQPACKET : SOCK_STREAM, 0, ends) == 0);
    size_t step = in_pieces ? text->len / PIECES_MAX + 1 : text->len;
    for (size_t at = 0; at < text->len; at += step) {
        size_t length = MIN(step, text->len - at);
        g_assert_true(send(ends[1], text->str + at, length, MSG_DONTWAIT) == (ssize_t)length);
    }
    g_assert_true(shutdown(ends[1], SHUT_WR) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    *far = ends[1];
    return ends[0];
}

/* A peer that closes with bytes unread causes one ECONNRESET, ahead of what it has sent. */
GString *
fuzz_drain(int far)
{
    GString *text = g_string_new(NULL);
    char piece[1 << 16];
    for (ssize_t count; (count = read(far, piece, sizeof piece)) != 0;) {
        g_assert_true(count > 0 || errno == ECONNRESET || errno == EINTR);
        g_string_append_len(text, piece, MAX(count, 0));
    }
    close(far);
    return text;
}
