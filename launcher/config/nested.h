/* A project's file in a launch from inside a Jail, where nobody can be asked and no command is
 * outside. It counts as it was trusted when the outer Jail started. */
#pragma once

#include "launcher/config/config.h"

/* As config_parse. Of a file that was never trusted, only the restrictions are kept. */
Config *nested_file_parse(const Places *places, const char *path, GBytes *text, GError **error);
