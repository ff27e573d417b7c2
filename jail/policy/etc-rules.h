/* What a Jail may see of /etc. Files that every user can read hold passwords too, so when in doubt
 * a file stays out. A path is relative to /etc, or to /usr/local/etc. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* What kind of thing that no build needs @path is, or NULL. */
const char *etc_rules_find_kind(const char *path);

/* Why @path is a secret by its name, or NULL. */
const char *etc_rules_judge_name(const char *path);

/* Whether @path belongs to a tool that builds use. Those speak of keys and passwords without
 * holding any. */
bool etc_rules_know(const char *path);

/* Whether these are the bytes of a terminal's compiled entry. */
bool etc_rules_is_terminfo(const GString *bytes);

/* Takes out of @text, of a file called @name, the comments that may hold a secret; if the file
 * @is_known, also the lines that do. Returns why the rest cannot be shown, or NULL. */
const char *etc_rules_filter(const char *name, bool is_known, GString *text);
