/* Adding files and folders to an Inventory, with what they link to, import or name. */
#pragma once

#include "launcher/personal/inventory.h"

typedef struct {
    Inventory *inventory;
    char *folder; /* the agent's own, as it is spelled */
    char *real_folder;
    char *spelled_folder; /* from the home as HOME spells it */
    GHashTable *settings; /* the real paths of files that come only with their secrets masked */
    GPtrArray *wanted;    /* files that are named, and may hold anything */
    GPtrArray *imports;   /* Links, to add each import to; or NULL */
    size_t bytes;
    int depth;
} Finder;

typedef enum {
    FIND_PLAIN,
    FIND_NAMES,   /* also what its texts name in the agent's folder */
    FIND_IMPORTS, /* that, and what they import from anywhere */
} FindScope;

void finder_init(Finder *finder, Inventory *inventory);
void finder_clear(Finder *finder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finder, finder_clear)

/* Where @path leads, if the file @from, which may be NULL, may bring that in. Otherwise NULL, with
 * errno ENOENT if there is nothing. The caller owns it. */
char *finder_follow(Finder *finder, const char *from, const char *path);

/* Adds the real @path, with all below it. */
void finder_add(Finder *finder, const char *path, FindScope scope);

/* Adds the instructions at @path, with what they import. Returns those
 * files, as Links to their real paths. The caller owns them. */
GPtrArray *finder_add_instructions(Finder *finder, const char *path);

/* Notes as lacking each wanted file that has not come with something else. */
void finder_finish(Finder *finder);

/* Has the Jail find the copy of @real at @path, and at its own. */
void finder_place(Finder *finder, const char *path, const char *real);

/* Adds what @from names as @path: all of it if it @is_whole, and otherwise only a script. */
void finder_add_named(Finder *finder, const char *from, const char *path, bool is_whole);
