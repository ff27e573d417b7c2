/* Asking ports of the loopback what they are. The result for each is a JSON object:
 *
 *   port
 *   state      one of the words below
 *   latencyMs  of its list of models; this and the rest only if it is up
 *   models     the names of its local models
 *   remote     and of those that it would forward to another host
 *   contexts   an object from each loaded model's name to its context length
 *
 * Only slop-probe links this, since loading libcurl takes as long as a bare bubblewrap. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define PROBE_SECONDS 3

#define PROBE_UP "up"
#define PROBE_DOWN "down"           /* nothing listens, or a tunnel leads to nothing */
#define PROBE_SILENT "unresponsive" /* it accepts, and says nothing in time */
#define PROBE_FOREIGN "not-ollama"

typedef void ProbeReport(const json_t *result);

/* Does all that needs more than sockets. */
bool probe_prepare(void);

/* Probes the @count @ports at once, and reports each as soon as it is done. */
void probe_run(const uint16_t *ports, size_t count, ProbeReport *report);
