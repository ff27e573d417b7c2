/* What the launcher tells slop-containers, in the form of sys/conf.h. */
#pragma once

#define ORDER_SOCKET "socket" /* Podman's own */
#define ORDER_OWN_POST "post" /* see policy/launch-dir.h */
#define ORDER_PASTA "pasta"   /* the program; without it, containers get no network */

/* For Podman to answer a request that is not about waiting. */
#define PODMAN_SECONDS 60
