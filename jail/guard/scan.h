/* Scanning the views: walks each with walk.h, and hands secrets to secrets/secrets.h, repositories
 * to git/repositories.h and auto-run files to autorun.h. It owns the records and the caches. For
 * the main thread only. */
#pragma once

#include "jail/guard/view.h"

/* The first scan. */
void scan_start(const View *views);

/* Ends it, once the guard may open whatever its user owns: a Jail can close a folder to the scan,
 * and open it again later. */
void scan_finish(void);

/* For a grant. The first looks through @source, and refuses it for what would end the guard in the
 * second, which is the first scan of its @view. */
bool scan_try(const char *source, GError **error);
void scan_add(const View *view);

/* Decides anew on each GUARD_CONF_FILE of @conf, by the records as they are stored. */
bool scan_reconsider(const GString *conf, GError **error);

/* Stores the caches. */
void scan_save(void);

void scan_change(const char *path);

/* For when changes may have been missed. */
void scan_again(void);

/* Follows the masked files that have moved. */
void scan_recall(void);
