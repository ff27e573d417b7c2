/* slop-probe PORT…: prints a line for each port, as localai/probe.h describes. The broker runs it,
 * so that a server's bytes are read apart from the vault, by a process that can open no file. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/control.h"
#include "localai/endpoint.h"
#include "localai/probe.h"

static void
print(const json_t *result)
{
    json_dumpf(result, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
}

int
main(int argc, char **argv)
{
    uint16_t ports[ENDPOINTS_MAX];
    size_t count = 0;
    for (guint64 port;
         count < ENDPOINTS_MAX &&
         g_ascii_string_to_unsigned(argc > 1 && argv[count + 1] != NULL ? argv[count + 1] : "", 10,
                                    1, UINT16_MAX, &port, NULL);)
        ports[count++] = (uint16_t)port;
    if (count == 0) {
        fputs("slop-probe is started by slop.\n", stderr);
        return 2;
    }

    alarm(2 * PROBE_SECONDS);
    if (!probe_prepare() || !seccomp_confine(&seccomp_probe))
        _exit(1);
    probe_run(ports, count, print);
    _exit(0);
}
