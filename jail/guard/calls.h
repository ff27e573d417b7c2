/* The Jail's calls that would change a file. A seccomp filter makes each wait for the guard, which
 * makes it in the caller's place, refuses it, or lets it go on to the kernel; see dispatch.h.
 *
 * A caller can change its arguments once they have been read. That gains it nothing: what goes on
 * meets the Jail's mounts, and what is made here is made from the copy that was checked. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

typedef enum {
    CALL_OPEN,
    CALL_MKDIR,
    CALL_UNLINK,
    CALL_RMDIR,
    CALL_RENAME,
    CALL_SYMLINK,
    CALL_CHMOD,
    CALL_TOUCH,
    CALL_ACCESS, /* only asks whether it could write */
} CallKind;

/* A name in a folder. */
typedef struct {
    int folder; /* as the caller sees it */
    const char *name;
    bool goes_up; /* the caller's path has a ".." */
} CallTarget;

typedef struct {
    pid_t thread; /* the caller, by its number on the host */
    CallKind kind;
    CallTarget target;
    CallTarget source; /* of a rename */
    const char *text;  /* of a symbolic link */
    int flags;
    unsigned mode; /* less the caller's umask, for what is made in a read-only folder */
    const struct timespec *times; /* or NULL, for now */
} JailCall;

typedef struct {
    bool is_made;     /* otherwise it goes on to the kernel */
    int error;        /* or 0 */
    int fd;           /* for an open that succeeded */
    char *message;    /* a line for the caller's standard error, or NULL */
    bool must_repeat; /* the mounts have changed, so the call is to be read again */
} CallResult;

#define CALL_GOES_ON ((CallResult){.fd = -1})

/* Results of a call that the guard has made. The last two take a failure's cause from errno. */
CallResult call_failed(int error);
CallResult call_made(bool is_done);
CallResult call_opened(int fd);

/* @result, with a line for the caller. */
CallResult call_with_message(CallResult result, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Opens the host's /proc, or returns false; and finds out whether calls can be served. A process
 * has one listener at most, so not below a filter that has another; nor where Yama lets nobody read
 * a process's memory. Call it before any filter is added. */
bool calls_probe(void);
bool calls_can_be_served(void);

/* Opens a path in the @thread's folder in /proc. */
int calls_open_proc(pid_t thread, int flags, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends a file there, such as "cmdline", to @text; or for NULL to a new one, for the caller. */
GString *calls_read_proc(const JailCall *call, const char *name, GString *text);
