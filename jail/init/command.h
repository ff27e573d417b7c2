/* Becoming the command. Init's child does this, so that init never holds the credential. */
#pragma once

#include <stdbool.h>

/* Init's own part: makes the persistent links in @script. Returns false with errno set. */
bool command_make_links(int script);

/* Runs what @script describes, with @streams as its standard streams, as the foreground job of
 * @terminal unless that is -1. If it cannot, says why and exits with a status from start.h. */
_Noreturn void command_exec(int script, const int streams[3], int terminal);
