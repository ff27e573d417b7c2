/* The user's exported variables that come in unasked: a fixed list of those that only steer builds,
 * tests, editors and pagers. None of them chooses a mount. */
#pragma once

#include "launcher/config/request.h"

/* Copies them into @policy, but for those that look secret or could not work there. */
void exported_copy(Policy *policy, const Request *request);

/* Sentences on what will differ inside, under the mount @plan: a variable of the
 * list that was left out, or that names a path which the Jail lacks. The names that are @chosen
 * have other values. The caller owns them. */
GStrv exported_list_warnings(const Request *request, GHashTable *chosen, const GPtrArray *plan);
