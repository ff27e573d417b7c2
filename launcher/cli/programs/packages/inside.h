/* What the two jobs of slop-packages, the wrapper and the script shell, share: files, the launch's
 * notes, and starting a program. It runs in the Jail, trusts all of that, and enforces nothing. The
 * caller owns every text that is returned. */
#pragma once

#include "launcher/host/formats/formats.h"
#include "launcher/policy/packages/notes.h"

/* Becomes the first @name on PATH that is not slop's, or returns an exit status. */
int inside_run(const char *name, char **argv);

/* The nearest @name in or above the folder @start, or the working directory; or NULL. */
char *inside_find(const char *start, const char *name);

/* The text at @path, of @name in @folder, and of the nearest @name. Without such a file, it is
 * empty. */
char *inside_read(const char *path);
char *inside_read_in(const char *folder, const char *name);
char *inside_read_nearest(const char *start, const char *name);

/* Whether the line could be added to the launch's notes. */
bool inside_note(const char *line);

/* Whether they have a line for @topic and @manager; and the adding of one, if they do not. */
bool inside_has_noted(const char *topic, const char *manager);
void inside_note_once(const char *topic, const char *manager);

/* A folder like XDG_CONFIG_HOME, but with @text in the file @name. */
char *inside_make_config(const char *name, const char *text);

/* Prints what the notes' @lines say, to someone in the folder @here. */
void inside_explain(int fd, const char *lines, const char *here);

/* The script shell, which was started as @name. Becomes the real one, or returns an exit status. */
int shell_main(const char *name, char **argv);
