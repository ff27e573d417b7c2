/* What slop has seen of accountSettings before any Jail could change it: where each bound folder
 * and worktree was, and which Accounts existed. It is the file "sightings" in slop's state
 * directory, which only grows. A line holds, each with a tab after it, and with C's escapes,
 *
 *     KIND | EXPOSED | INODE | BIRTH TIME | ORIGIN | PATH
 *
 * Any other line is passed over, as one that a crash has cut short. */
#pragma once

#include <sys/stat.h>

#include "launcher/host/places.h"

typedef enum {
    SIGHTING_ACCOUNT = 'a',   /* the origin is its name, and the rest is empty */
    SIGHTING_CHECKOUT = 'c',  /* the .git above the origin, when that was bound */
    SIGHTING_FOLDER = 'f',    /* the origin is its entry under "folders" */
    SIGHTING_FILE = 'u',      /* the origin is the user's file that has those; the rest is empty */
    SIGHTING_WORKTREE = 'w',  /* the origin is its repository */
    SIGHTING_CONFIRMED = 'y', /* by the user: what is at the path has this origin; with no inode */
} SightingKind;

typedef struct {
    SightingKind kind;
    const char *origin;
    const char *path; /* real */
    bool is_exposed;  /* a Jail could have put it there */
    guint64 inode;
    gint64 birth; /* as host_birth gives it */
} Sighting;

typedef struct {
    char *file;
    GArray *all; /* oldest first */
    unsigned saved;
    char *text;
    GStringChunk *texts;
} Sightings;

/* A missing file holds none. A @cached text, unless that is NULL, is read in its place. The caller
 * owns the result. */
Sightings *sightings_load(const Places *places, const char *cached, GError **error);
void sightings_free(Sightings *sightings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sightings, sightings_free)

#define SIGHTING(sightings, index) (&g_array_index((sightings)->all, Sighting, index))

/* Whether @sighting is of the folder that has this @status, wherever that is now. */
static inline bool
sighting_fits(const Sighting *sighting, const struct statx *status)
{
    return sighting->inode == status->stx_ino && sighting->birth == host_birth(status);
}

/* Appends it as a line of its own. */
void sighting_spell(const Sighting *seen, GString *lines);

/* Whether there is one like it, exposed or not. */
bool sightings_have(const Sightings *sightings, const Sighting *sighting);

/* The user's file that has bound the folders last, if it is still there; or NULL. */
const char *sightings_find_file(const Sightings *sightings);

/* Copies it, unless there is one like it and it is no file. Returns whether it is news. */
bool sightings_add(Sightings *sightings, Sighting sighting);

/* Puts those that were added on the disk. */
bool sightings_save(Sightings *sightings, GError **error);
