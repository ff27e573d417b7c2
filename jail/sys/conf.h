/* What the launcher tells a Gate, on its standard input, and the Gate's outer half its inner one:
 * strings of the form KEY=VALUE, each with a NUL after it, since a path may hold any other byte. A
 * key may come many times, or not at all. */
#pragma once

#include "jail/policy/whitelist.h"

/* Who may be reached. */
#define CONF_ALLOW "allow" /* an entry of the Host Whitelist */
#define CONF_DENY "deny"
#define CONF_PERSISTENT "lasting" /* see policy/persistent.h */
#define CONF_SCOPE "scope"
#define CONF_ASK "ask"         /* the seconds for which any other host is held */
#define CONF_DENY_LIST "fence" /* a denial, of what only the relay of a sealed key may reach */
#define CONF_PASTA "pasta"     /* the program that reaches all hosts, in the Gate's place */

/* Loopback ports: a port, or for the last two a number that conf_pair makes. */
#define CONF_RELAYED "relayed"
#define CONF_FORWARD "forward"
#define CONF_PUBLISH "publish"

#define CONF_SEALED                                                                                \
    "sealed" /* that relay's port in the Jail, and the host and port that it reaches */
#define CONF_SEALED_HOST "sealed-host"
#define CONF_SEALED_PORT "sealed-port"

#define CONF_SSH_AGENT "ssh-agent"   /* the host's socket */
#define CONF_PROXY_HOST "proxy-host" /* see net/outer/proxy.h */
#define CONF_PROXY_PORT "proxy-port"
#define CONF_NO_PROXY "no-proxy"
#define CONF_TURN_HOST "turn-host" /* see net/outer/refresh-lock.h */
#define CONF_TURN_LOCK "turn-lock"
#define CONF_TURN_FILE "turn-file"

/* Who is told. */
#define CONF_LAUNCH_DIR "post" /* see policy/launch-dir.h */
#define CONF_LOG "log"         /* see net/outer/log.h */
#define CONF_LABEL "label"
#define CONF_NOTIFIER "notifier" /* see net/outer/notice.h */
#define CONF_BUS "bus"
#define CONF_TITLE "title"
#define CONF_EXPECTED "expected"

/* Adds nothing for a NULL @value. */
void conf_add(GString *conf, const char *key, const char *value);
void conf_add_number(GString *conf, const char *key, unsigned value);
void conf_add_hosts(GString *conf, const Whitelist *hosts);

/* A port that is listened at, and the port that its connections go to. */
typedef struct {
    uint16_t listened;
    uint16_t target;
} PortPair;

unsigned conf_pair(PortPair pair);

/* All that is in the file @fd, or NULL with errno set. The caller owns it. */
GString *conf_read(int fd);

/* The first value of @key after the value @previous, or from the start if that is NULL; or NULL. */
const char *conf_next(const GString *conf, const char *key, const char *previous);
const char *conf_get(const GString *conf, const char *key);

/* What a value stands for. NULL is 0. */
unsigned conf_to_number(const char *value);
PortPair conf_to_pair(const char *value);

/* Its entries, or NULL if one is malformed. The caller owns the result. */
Whitelist *conf_get_hosts(const GString *conf);
/* The provider deny list alone. */
Whitelist *conf_get_deny_list(const GString *conf);

/* Why what it holds is denied. */
#define DENY_LIST_REASON "a sealed Account reaches its provider only through the relay"
