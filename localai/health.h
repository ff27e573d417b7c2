/* What a probe's result, as in probe.h, means for an Endpoint. A result may be NULL. */
#pragma once

#include "localai/endpoint.h"

bool health_is_up(const json_t *result);

/* Gives an Endpoint that lists itself its models, at least one, and its models their contexts. */
void health_complete(Endpoint *endpoint, const json_t *result);

/* Appends to the JSON array @problems a sentence for each, which ends with its fix. */
void health_find_problems(const Endpoint *endpoint, const json_t *result, json_t *problems);

/* Says that there is no result yet. The caller owns it. */
char *health_describe_silence(const Endpoint *endpoint);
