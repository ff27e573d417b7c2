/* Ports as the user writes them: 3000, 8000-8010, or with another target, 8080:3000 and
 * 9000-9010:8000-8010. What is listened at comes first. @ports is an array of PortPair. */
#pragma once

#include "jail/policy.h"

/* Refuses a port that is in @ports already with another target. */
bool ports_add_text(GArray *ports, const char *text, GError **error);

/* The pair that listens at @port, or NULL. */
const PortPair *ports_find(const GArray *ports, uint16_t port);

/* As the user would write them: added to @ranges, or with ", " between. The caller owns them. */
void ports_list_ranges(const GArray *ports, GPtrArray *ranges);
char *ports_describe(const GArray *ports);
