/* The Jail's calls that would change a file. A seccomp filter makes each wait for a thread of the
 * guard. One in a git directory, which is read-only there, is made by git/writes.h in the caller's
 * place. One beside the project is refused by beside.h. Any other goes on to the kernel.
 *
 * A call for a user namespace comes here too, unless the Jail may nest, to be refused with a word.
 * So do some connections to Unix sockets, which sockets.h may have a word on.
 *
 * A caller can change its arguments once they have been read. That gains it nothing: what goes on
 * meets the Jail's mounts, and what is made here is made from the copy that was checked. */
#pragma once

#include <limits.h>
#include <stdbool.h>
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
    CallKind kind;
    CallTarget target;
    CallTarget source; /* of a rename */
    const char *text;  /* of a symbolic link */
    int flags;
    unsigned mode; /* less the caller's umask, for what is made in a read-only folder */
    const struct timespec *times; /* or NULL, for now */
} Call;

typedef struct {
    bool is_made;     /* otherwise it goes on to the kernel */
    int error;        /* or 0 */
    int fd;           /* for an open that succeeded */
    char *message;    /* a line for the caller's standard error, or NULL */
    bool must_repeat; /* the mounts have changed, so the call is to be read again */
} CallResult;

/* Finds out whether they can be. A process has one listener at most, so not below a filter that has
 * another; nor where Yama lets nobody read a process's memory. Call it before any filter is added.
 */
void calls_probe(void);
bool calls_can_be_served(void);

/* Starts the thread. It takes the filter's listener from @init. */
void calls_start(int init);

/* Whether the Jail may have changed any file's name or content. */
bool calls_were_made(void);
