/* uv writes `exclude-newer` into uv.lock, and `--locked` then refuses that on one side of the Jail.
 * It does not write an index's own `exclude-newer`, which it takes from the first entry with that
 * address. So the age is an entry at the front, from which no package is asked by itself. */
#pragma once

#include "launcher/policy/packages/formats/formats.h"

#define PYPI "https://pypi.org/simple"
#define UV_ENTRY "slop-age-" /* the start of its name */

/* Adds one to the settings in @tree, unless they give @url an age or say that it is a plain list.
 */
void uv_age_index(json_t *tree, const char *url);
