/* slop-packages runs in a Jail, and enforces nothing. It is the script shell of npm, pnpm, Yarn 1
 * and bun, and a wrapper at the front of PATH for them and for pip and uv. */
#pragma once

#include "launcher/packages/notes.h"

/* `slop-packages --wrap MANAGER WORDS…` is the wrapper, wherever MANAGER is on PATH. */
#define WRAP_OPTION "--wrap"

/* These return an exit status, unless they become the program that they stand for. */
int shell_main(const char *name, char **argv);
int wrapper_main(const char *name, char **argv);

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

/* Prints what the notes' @lines say, to someone in the folder @here. */
void inside_explain(int fd, const char *lines, const char *here);
