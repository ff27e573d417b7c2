/* What the launcher tells a Gate, on its standard input, and the Gate's outer half its inner one:
 * strings of the form KEY=VALUE, each with a NUL after it, since a path may hold any other byte. A
 * key may come many times, or not at all. */
#pragma once

#include "jail/policy/whitelist.h"

/* Who may be reached. */
#define BRIEF_ALLOW "allow" /* an entry of the Host Whitelist */
#define BRIEF_DENY "deny"
#define BRIEF_LASTING "lasting" /* see policy/persistent.h */
#define BRIEF_SCOPE "scope"
#define BRIEF_ASK "ask"     /* the seconds for which any other host is held */
#define BRIEF_FENCE "fence" /* a denial, of what only the relay of a sealed key may reach */
#define BRIEF_PASTA "pasta" /* the program that reaches all hosts, in the Gate's place */

/* Loopback ports: a port, or for the last two a number that brief_pair makes. */
#define BRIEF_RELAYED "relayed"
#define BRIEF_FORWARD "forward"
#define BRIEF_PUBLISH "publish"

#define BRIEF_SEALED                                                                               \
    "sealed" /* that relay's port in the Jail, and the host and port that it reaches */
#define BRIEF_SEALED_HOST "sealed-host"
#define BRIEF_SEALED_PORT "sealed-port"

#define BRIEF_SSH_AGENT "ssh-agent"   /* the host's socket */
#define BRIEF_PROXY_HOST "proxy-host" /* see net/outer/proxy.h */
#define BRIEF_PROXY_PORT "proxy-port"
#define BRIEF_NO_PROXY "no-proxy"
#define BRIEF_TURN_HOST "turn-host" /* see net/outer/refresh-lock.h */
#define BRIEF_TURN_LOCK "turn-lock"
#define BRIEF_TURN_FILE "turn-file"

/* Who is told. */
#define BRIEF_POST "post" /* see policy/launch-dir.h */
#define BRIEF_LOG "log"   /* see net/outer/log.h */
#define BRIEF_LABEL "label"
#define BRIEF_NOTIFIER "notifier" /* see net/outer/notice.h */
#define BRIEF_BUS "bus"
#define BRIEF_TITLE "title"
#define BRIEF_EXPECTED "expected"

/* Adds nothing for a NULL @value. */
void brief_add(GString *brief, const char *key, const char *value);
void brief_add_number(GString *brief, const char *key, unsigned value);
void brief_add_hosts(GString *brief, const Whitelist *hosts);

/* A port that is listened at, and the port that its connections go to. */
typedef struct {
    uint16_t listened;
    uint16_t target;
} PortPair;

unsigned brief_pair(PortPair pair);

/* All that is in the file @fd, or NULL with errno set. The caller owns it. */
GString *brief_read(int fd);

/* The first value of @key after the value @previous, or from the start if that is NULL; or NULL. */
const char *brief_next(const GString *brief, const char *key, const char *previous);
const char *brief_get(const GString *brief, const char *key);

/* What a value stands for. NULL is 0. */
unsigned brief_to_number(const char *value);
PortPair brief_to_pair(const char *value);

/* Its entries, or NULL if one is malformed. The caller owns the result. */
Whitelist *brief_get_hosts(const GString *brief);
/* The fence alone. */
Whitelist *brief_get_fence(const GString *brief);

/* Why what it holds is denied. */
#define FENCE_REASON "a sealed Account reaches its provider only through the relay"
