/* Adding files and folders to an Inventory, with what they link to, import or name. */
#pragma once

#include "launcher/personal/inventory.h"

typedef struct {
    Inventory *inventory;
    char *folder; /* the agent's own, as it is spelled */
    char *real_folder;
    GPtrArray *closed;    /* real paths that nothing may lead into, or around */
    GPtrArray *folders;   /* every agent's own, which nothing may lead around */
    GHashTable *settings; /* the real paths of files that come only with their secrets masked */
    GPtrArray *imports;   /* Links, to add each import to; or NULL */
    size_t bytes;
    int depth;
} Walk;

typedef enum {
    WALK_PLAIN,
    WALK_NAMES,   /* also what its texts name in the agent's folder */
    WALK_IMPORTS, /* that, and what they import from anywhere */
} WalkScope;

void walk_init(Walk *walk, Inventory *inventory);
void walk_clear(Walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

/* Where @path leads, if the file @from, which may be NULL, may bring that in. Otherwise NULL, with
 * errno ENOENT if there is nothing. The caller owns it. */
char *walk_follow(Walk *walk, const char *from, const char *path);

/* Adds the real @path, with all below it. */
void walk_add(Walk *walk, const char *path, WalkScope scope);

/* Adds the instructions at @path, with what they import. Returns those
 * files, as Links to their real paths. The caller owns them. */
GPtrArray *walk_add_instructions(Walk *walk, const char *path);

/* Has the Jail find the copy of @real at @path, and at its own. */
void walk_place(Walk *walk, const char *path, const char *real);

/* Adds what @from names as @path: all of it if it @is_whole, and otherwise only a script. */
void walk_add_named(Walk *walk, const char *from, const char *path, bool is_whole);

/* The signature of a file: a text that differs after any change, or is empty if that is not sure.
 * The caller owns it. */
char *walk_sign(const struct statx *status);
