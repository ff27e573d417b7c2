/* slop-packages runs in a Jail, and enforces nothing. It is the script shell of npm, pnpm, Yarn 1
 * and bun, and a wrapper at the front of PATH for them and for other managers. */
#pragma once

#include "launcher/policy/packages/notes.h"

/* These return an exit status, unless they become the program that they stand for. */
int shell_main(const char *name, char **argv);
int wrapper_main(const char *name, char **start, char **words); /* @start as in command.h */

/* Becomes the first @name on PATH that is not slop's. */
int inside_run(const char *name, char **argv);

/* The nearest @name in or above the working directory, or NULL. The caller owns it. */
char *inside_find_above(const char *name);

/* The same, from the folder @start. */
char *inside_find_from(const char *start, const char *name);

/* The text at @path, or an empty one. The caller owns it. */
char *inside_read(const char *path);

/* Whether the line could be added to the launch's notes. */
bool inside_note(const char *line);

/* Whether they have a line for @topic and @manager; and the adding of one, if they do not. */
bool inside_has_noted(const char *topic, const char *manager);
void inside_note_once(const char *topic, const char *manager);

/* XDG_CONFIG_HOME, or what stands for it. */
#define CONFIG_FOLDER g_get_user_config_dir()

/* A folder like CONFIG_FOLDER, but with @text in the file @name. The caller owns its path. */
char *inside_make_config(const char *name, const char *text);

/* Prints what the notes' @lines say, to someone in the folder @here. */
void inside_explain(int fd, const char *lines, const char *here);
