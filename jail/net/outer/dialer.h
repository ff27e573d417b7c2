/* Making the connections that have been decided on, and answering the inner half. Each has a thread
 * while it is resolved and connected, so that a slow one stalls no other host, and no call here
 * waits. */
#pragma once

#include "jail/net/outer/reach.h"
#include "jail/sys/channel.h"

#define DIALS_MAX 256 /* at one time */
#define DIALS_PER_HOST_MAX 16
#define DIAL_QUEUE_SECONDS 30

/* @inner is the channel to that half. */
void dialer_init(const GString *given, int inner);

/* Counts a PACKET_DIAL in. Returns false if too many are unanswered. */
bool dialer_admit(void);

/* One of these two answers it, with a PACKET_DIALED. */
void dialer_start(const Packet *request, ReachLimit reach);
void dialer_refuse(const Packet *request);

/* Sends any @packet, in order, and takes its descriptors. */
void dialer_send(const Packet *packet);
