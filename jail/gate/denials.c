#include "jail/gate/denials.h"

#include <glib.h>

static Packet told[DENIALS_MAX];
static int told_count;
static int untold;

void
denials_tell(PacketKind kind, const char *host, uint16_t port)
{
    for (int i = 0; i < told_count; i++)
        if (told[i].value == port && g_str_equal(told[i].text, host))
            return;
    if (told_count == DENIALS_MAX) {
        untold += untold < G_MAXINT;
        return;
    }

    Packet *packet = &told[told_count++];
    *packet = packet_make(kind, port);
    g_strlcpy(packet->text, host, sizeof packet->text);
    channel_send(CHANNEL_FD, packet, false);
}

int
denials_untold(void)
{
    return untold;
}
