/* The script shell of npm, pnpm, Yarn 1 and bun. It skips a dependency's install script, and notes
 * that. All else goes to the shell that would have run it. */
#pragma once

/* @name is what it was started as. Becomes that shell, or returns an exit status. */
int shell_main(const char *name, char **argv);
