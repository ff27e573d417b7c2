/* Which of git's settings are credentials. An entry may be hostile. */
#pragma once

#include "jail/policy/git/tokens.h"

/* Takes the secrets out of @entry, which owns its texts. Returns false if it is to be left out. A
 * command or a rewrite that has to go is made to fail, since git would do without it. */
bool git_credentials_remove(GitEntry *entry);
