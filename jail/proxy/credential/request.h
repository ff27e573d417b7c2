/* Which requests get the key. The Policy gives the rules as a JSON object:
 *
 *   port         where the relay listens, on the Jail's loopback
 *   host         the provider's name, and
 *   hostPort     its port
 *   placeholder  what the Jail has in the key's place
 *   headers      the names, in lower case, of the fields in which the provider takes a key
 *   routes       "METHOD PATH", in which a "*" is any text; nothing else passes
 *   seconds      how long the provider may be silent
 *
 * A request is hostile. Its head is written anew, with no credential but the key. */
#pragma once

#include <jansson.h>

#include "jail/proxy/http/body.h"
#include "vault/secret.h"

#define REQUEST_BODY_MAX (128 << 20)

/* An answer of the relay's own. */
typedef struct {
    int status;      /* 0 for none */
    const char *why; /* a clause */
} Refusal;

#define REFUSAL_TOO_LARGE ((Refusal){413, "its body is larger than 128 MiB"})

/* Sets @body, unless it refuses. */
Refusal request_check(const json_t *rules, const Head *head, Body *body);

/* The head to send for one that has passed. The caller owns it. */
Secret *request_rewrite(const json_t *rules, const Head *head, const Body *body, const Secret *key);
