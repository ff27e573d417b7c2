/* The Steps that a mount plan consists of. plan.h chooses them, and mounts/builder.h carries them
 * out. A plan is an array that owns its Steps. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    STEP_READ,    /* mount @source read-only */
    STEP_WRITE,   /* mount @source */
    STEP_EMPTY,   /* a new tmpfs */
    STEP_MASK,    /* an empty file that cannot be opened */
    STEP_COVER,   /* likewise a folder */
    STEP_OVERLAY, /* a file that holds @source, mounted read-only */
    STEP_LOADER,  /* see sys/loader.h */
    STEP_PROC,
    STEP_DEVICE,    /* mount the device @source */
    STEP_TERMINALS, /* a new /dev/pts */
    STEP_FOLDER,
    STEP_LINK, /* a link that says @source */
    STEP_TEXT, /* a file that holds @source */
    STEP_COPY, /* a copy of the small file @source, which is cheaper than a mount */
} StepKind;

typedef struct {
    StepKind kind;
    char *target;
    char *source;
    bool pinned;    /* @source is a real path that a Jail could change: mount it by descriptor */
    bool is_base;   /* bubblewrap makes it, and the builder the others */
    bool is_etc;    /* mounts the copy of @target that mounts/etc.h makes */
    bool is_in_etc; /* part of that copy */
    bool is_cache;  /* a mount of the launch's own, in which others may be made */
    bool is_roots;  /* a system tree whose owner the Jail would be; see mounts/builder.c */
    int fd;         /* in the builder, a detached mount or a file to copy; otherwise -1 */
} Step;

GPtrArray *steps_new(void);

/* Copies its arguments. */
Step *steps_add(GPtrArray *plan, StepKind kind, const char *target, const char *source);

/* Parents before children. Of equals, the last stays last, and so ends on top. */
void steps_sort(GPtrArray *plan);

/* The Step that decides what is at @path inside: the deepest at or above it, and of equals the
 * last. NULL if it lies on the bare root. */
const Step *steps_find_holder(const GPtrArray *plan, const char *path);

/* Whether it mounts a file or folder of the host's. */
bool step_is_mount(const Step *step);
