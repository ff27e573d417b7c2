/* Adding a folder to an Account's entry in the user's file. Text is only inserted, so comments and
 * layout stay as they are, and the result must parse to that one folder more. A file that is a link
 * stays one. */
#pragma once

#include "launcher/config/config.h"

/* Binds the real @paths, up to a NULL, to the Account @name: all of them, or none. If it @is_trial,
 * it only finds out whether it could. */
bool bind_folders(const Places *places, const char *name, char *const *paths, bool is_trial,
                  GError **error);

/* The same for one @path, in the @text of that file. After a refusal, @text is of no use. */
bool bind_in_text(const Places *places, GString *text, const char *name, const char *path,
                  GError **error);
