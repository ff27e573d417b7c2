/* What a probe of an Endpoint's port found, and what that means. A result is NULL, or a JSON
 * object:
 *
 *   port
 *   state      one of the words below
 *   latencyMs  of its list of models; this and the rest only if it is up
 *   server     one of the SERVER_ names
 *   models     the names of its local models
 *   remote     and of those that it would forward to another host
 *   contexts   an object from each loaded model's name to its context length
 */
#pragma once

#include "localai/endpoint.h"

#define PROBE_SECONDS 3

#define PROBE_UP "up"
#define PROBE_DOWN "down"           /* nothing listens, or a tunnel leads to nothing */
#define PROBE_SILENT "unresponsive" /* it accepts, and says nothing in time */
#define PROBE_LOADING "loading"
#define PROBE_LOCKED "needs-key"
#define PROBE_FOREIGN "not-ollama" /* nor any other server of models */

#define SERVER_OLLAMA "ollama"
#define SERVER_LLAMA "llama.cpp"
#define SERVER_STUDIO "LM Studio"
#define SERVER_VLLM "vLLM"
#define SERVER_OTHER "other"

bool health_is_up(const json_t *result);

/* Gives an Endpoint that lists itself its models, at least one, and its models their contexts. */
void health_complete(Endpoint *endpoint, const json_t *result);

/* Appends to the JSON array @problems a sentence for each, which ends with its fix. A context
 * must have CONTEXT_TOKENS_LEAST, and @least_context. */
void health_find_problems(const Endpoint *endpoint, const json_t *result, unsigned least_context,
                          json_t *problems);

/* Says that there is no result yet. The caller owns it. */
char *health_describe_silence(const Endpoint *endpoint);
