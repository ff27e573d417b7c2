/* What the launcher tells slop-containers, in the form of sys/conf.h. */
#pragma once

#define PODMAN_CONF_SOCKET "socket"       /* Podman's own */
#define PODMAN_CONF_OWN_LAUNCH_DIR "post" /* see policy/launch-dir.h */
#define PODMAN_CONF_PASTA "pasta"         /* the program; without it, containers get no network */

/* For Podman to answer a request that is not about waiting. */
#define PODMAN_SECONDS 60
