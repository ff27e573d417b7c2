/* git's configuration files, which may be hostile. Includes are entries like any other. Whatever
 * git would refuse, or might read in another way, is refused. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define GIT_CONFIG_SIZE_MAX (1U << 20)

typedef struct {
    char *section;    /* in lower case, as is the name */
    char *subsection; /* or NULL */
    char *name;
    char *value; /* NULL for a bare name */
} GitEntry;

/* An array that owns its entries, or NULL. */
GPtrArray *git_config_parse(const char *text, size_t length);

/* Appends @entry as git would write it, with a heading of its own. */
void git_config_append(GString *text, const GitEntry *entry);

bool git_entry_is(const GitEntry *entry, const char *section, const char *name);

/* As in "remote.origin.url". The caller owns it. */
char *git_entry_key(const GitEntry *entry);
