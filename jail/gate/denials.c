#include "jail/gate/denials.h"

#include <glib.h>

static Packet told[DENIALS_MAX];
static int told_count;
static int untold;
static int log_channel = -1;

void
denials_init(int dialer)
{
    log_channel = dialer;
}

void
denials_tell(PacketKind kind, const char *host, uint16_t port)
{
    Packet packet = packet_make(kind, port);
    g_strlcpy(packet.text, host, sizeof packet.text);
    channel_send(log_channel, &packet, true);

    for (int i = 0; i < told_count; i++)
        if (told[i].value == port && g_str_equal(told[i].text, host))
            return;
    if (told_count == DENIALS_MAX) {
        untold += untold < G_MAXINT;
        return;
    }

    told[told_count++] = packet;
    channel_send(CHANNEL_FD, &packet, false);
}

int
denials_untold(void)
{
    return untold;
}
