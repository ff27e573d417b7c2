/* The mount plan: a Policy's files as steps that build a Jail's tree on an empty root. It is a
 * plain value; making one looks at the host and changes nothing. */
#pragma once

#include "jail/policy.h"

/* Where init is, inside. */
#define PLAN_INIT_PATH "/.slop/init"

/* The settings of what was built from source. */
#define PLAN_LOCAL_ETC "/usr/local/etc"

typedef enum {
    STEP_READ,    /* mount @source read-only */
    STEP_WRITE,   /* mount @source */
    STEP_EMPTY,   /* a new, writable directory in memory */
    STEP_MASK,    /* an empty file that cannot be opened */
    STEP_COVER,   /* likewise a folder */
    STEP_OVERLAY, /* a file that holds @source, mounted read-only */
    STEP_LOADER,  /* see mounts/loader.h */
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
    bool is_base;   /* part of the Frame; mounts/tree.h makes the others */
    bool is_etc;    /* mounts the copy of @target that mounts/etc.h makes */
    bool is_in_etc; /* part of that copy */
    bool is_cache;  /* a mount of the launch's own, in which others may be made */
} Step;

/* An array of Steps, parents before children, which the caller owns. Refuses a Policy that cannot
 * be enforced: one that would expose what is hidden, or whose locked paths could be replaced. */
GPtrArray *plan_new(const Policy *policy, const char *init_program, GError **error);

/* The Steps that every plan starts with, and that init needs in order to start. */
GPtrArray *plan_new_base(const char *init_program);

/* Of the file that @step makes. */
unsigned plan_mode_of(const Step *step);

/* For system.c and its parts. */
Step *plan_add(GPtrArray *plan, StepKind kind, const char *target, const char *source);
