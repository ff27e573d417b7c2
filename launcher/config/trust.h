/* Trust records: the exact content of each slop.yaml that the user has accepted, kept in slop's
 * state directory, where no Jail reaches. A record is trust/SHA-256 OF THE PATH, and holds
 *
 *     "slop-trust 1\n" | the file's path | NUL | the file's content
 */
#pragma once

#include "launcher/places.h"

typedef enum {
    TRUST_NONE,
    TRUST_CHANGED, /* other content was accepted at this path */
    TRUST_GIVEN,
} Trust;

/* In all of these, a NULL @text is a file that does not exist, and the same as an empty one. */
Trust trust_check(const Places *places, const char *path, GBytes *text);

/* The trusted file of a project that holds the folder @root, or NULL. The caller owns it. */
char *trust_find_enclosing(const Places *places, const char *root);

/* Accepts @text at @path, in place of whatever was accepted there, and registers its new Accounts.
 * Only for a file whose review the user has seen. */
bool trust_give(const Places *places, const char *path, GBytes *text, GError **error);

bool trust_revoke(const Places *places, const char *path, GError **error);

/* For a launch from inside a Jail: the checksums of the records for files below @root, by their
 * names, in an object that the caller owns. */
json_t *trust_list_below(const Places *places, const char *root);
Trust trust_check_listed(const json_t *checksums, const char *path, GBytes *text);
