/* A project's file in a launch from inside a Jail, where nobody can be asked and no command is
 * outside. It counts as it was trusted when the outer Jail started. */
#pragma once

#include "launcher/config/config.h"
#include "launcher/config/trust.h"

/* As config_parse, less what the nested column of keys.h leaves out. */
Config *nested_file_parse(const Places *places, const char *path, GBytes *text,
                          const TrustPrompt *prompt, GError **error);
