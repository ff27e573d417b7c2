/* Desktop notifications, where the configuration names a session bus. Each is a run of
 * notifier.c, which for a question sends the chosen word on its channel, and takes the notification
 * back if that closes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A Jail can cause this many at once, and then one more in each such time. */
#define NOTICES_AT_ONCE 5
#define NOTICE_SECONDS 30

void notice_init(const GString *given);

/* The strings are not trusted. The configuration's "expected" hosts raise none just after the
 * start. */
void notice_denial(const char *host, uint16_t port, const char *reason);

/* For a port of the host's loopback that the Jail has tried, and one of its own where it listens.
 */
void notice_refused_port(uint16_t port, bool can_grant);
void notice_server(uint16_t port);

/* Returns the notifier's channel, which the caller owns; or -1. */
int notice_question(const char *entry);
