/* What the Jail sees of the host's files, and changing that while it runs. A mount is made on a
 * descriptor that has been found to be the host's file, so no rename or link can misplace it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "jail/guard/orders.h"

typedef struct {
    const char *source;
    const char *target;
    Sight sight;
} View;

typedef enum {
    GUISE_PINNED, /* as it is, but it cannot be moved */
    GUISE_LOCKED,
    GUISE_COVERED,
    GUISE_MASKED, /* covered, in the views whose secrets are looked for */
} Guise;

/* Returns them, up to one with no source. They point into @orders. */
const View *views_init(const GString *orders);

/* Moves into the Jail's mount @namespace. This process must have one thread. */
bool views_enter(int namespace);

/* The innermost view of @path that is looked at, or NULL. */
const View *views_find(const char *path);

/* Gives the host's @path this guise wherever the Jail sees it, unless it has one there. A path that
 * is gone needs none. Returns false with errno set. */
bool views_apply(const char *path, Guise guise);

void views_unmask(const char *path);
