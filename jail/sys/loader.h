/* Dynamic loaders. One must be executable for any linked program to start, and would then run any
 * file that it is given as an argument. So where programs are limited, a Jail gets a copy that the
 * kernel takes as another program's interpreter, but not as a program. */
#pragma once

/* The path of the loader that the program at @path asks for, or NULL. The caller owns it. */
char *loader_find(const char *path);

/* A memfd with that copy of the loader at @path, or -1 with errno set. */
int loader_copy(const char *path);
