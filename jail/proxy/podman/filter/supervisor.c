#include "jail/proxy/podman/filter/supervisor.h"

#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/spawn.h"

static bool
ask(const Packet *question, Packet *answer, GError **error)
{
    if (channel_send(CHANNEL_FD, question, true) &&
        channel_receive(CHANNEL_FD, answer, PODMAN_SECONDS * 1000))
        return true;
    g_set_error(error, FILTER_ERROR, STATUS_NO_ANSWER, "the Podman filter does not answer");
    return false;
}

int
supervisor_dial(GError **error)
{
    Packet question = packet_make(PACKET_DIAL, 0), answer;
    if (!ask(&question, &answer, error))
        return -1;
    if (answer.fds[0] < 0)
        g_set_error(error, FILTER_ERROR, STATUS_NO_ANSWER,
                    "Podman cannot be reached (%s). Ask the user to start it",
                    g_strerror(answer.value));
    return answer.fds[0];
}

unsigned
supervisor_take_slot(const GString *request, GError **error)
{
    g_autofd int file = helper_memfd(request->str, request->len, error);
    Packet question = packet_make(PACKET_SLOT, 0), answer;
    question.fds[0] = file;
    if (file < 0 || !ask(&question, &answer, error))
        return 0;
    if (answer.value == 0)
        g_set_error_literal(error, FILTER_ERROR, STATUS_BLOCKED, answer.reason);
    return (unsigned)answer.value;
}

bool
supervisor_permits_start(unsigned slot, GError **error)
{
    Packet question = packet_make(PACKET_MAY_START, (int)slot), answer;
    return ask(&question, &answer, error) &&
           (answer.value != 0 ||
            filter_refuse(
                error,
                "a container with a bind mount starts only once; remove it, and run a new one"));
}

void
supervisor_report(const char *reason)
{
    Packet packet = packet_make(PACKET_DENIED, 0);
    g_strlcpy(packet.reason, reason, sizeof packet.reason);
    channel_send(CHANNEL_FD, &packet, true);
}
