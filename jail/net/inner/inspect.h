/* Looking at what a Jail sends, before it is passed on. The bytes stay in the socket, so that an
 * idle connection costs no memory here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define INSPECT_ALL UINT64_MAX
#define SSH_MESSAGE_SIZE_MAX (256 << 10) /* as in OpenSSH's agent */

typedef enum {
    INSPECT_WAIT, /* for more bytes */
    INSPECT_PASS, /* so many, and then look again */
    INSPECT_DROP, /* likewise */
    INSPECT_REFUSE,
} InspectAction;

typedef struct {
    InspectAction action;
    uint64_t size;
} Inspection;

/* Each logs what it refuses. */
typedef Inspection Inspector(int fd, const char *host, uint16_t port);

/* Refuses a TLS hello that names another host: on a shared address, that is who would answer. */
Inspector inspect_tls;

/* Passes requests to list keys and to sign, and answers any other with a failure. */
Inspector inspect_ssh_agent;
