#include "jail/net/inner/tally.h"

#include <glib.h>

#include "jail/net/outer/log.h"
#include "jail/sys/channel.h"

#define BATCH_MILLISECONDS 500

struct Tally {
    Packet packet;
    bool has_news;
};

static int outer_half = -1;
static GHashTable *tallies;
static GSList *with_news;
static gint64 due;

void
tallies_init(int outer)
{
    outer_half = outer;
    tallies = g_hash_table_new(g_str_hash, g_str_equal);
}

void
tally_add(Tally *tally, uint64_t sent, uint64_t received)
{
    if (tally == NULL)
        return;
    tally->packet.traffic.sent += sent;
    tally->packet.traffic.received += received;
    if (with_news == NULL)
        due = g_get_monotonic_time() + BATCH_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
    if (!tally->has_news)
        with_news = g_slist_prepend(with_news, tally);
    tally->has_news = true;
}

static Tally *
find(const char *host, uint16_t port, bool may_add)
{
    g_autofree char *key = g_strdup_printf("%s %u", host, port);
    Tally *tally = g_hash_table_lookup(tallies, key);
    if (tally != NULL || !may_add)
        return tally;

    tally = g_new(Tally, 1);
    *tally = (Tally){packet_make(PACKET_TRAFFIC, port)};
    g_strlcpy(tally->packet.text, host, sizeof tally->packet.text);
    g_hash_table_insert(tallies, g_steal_pointer(&key), tally);
    return tally;
}

Tally *
tally_open(const char *host, uint16_t port)
{
    unsigned known = g_hash_table_size(tallies);
    Tally *tally = find(host, port, known < LOG_ENTRIES_MAX);
    if (tally == NULL)
        tally = find(LOG_OTHER_HOSTS, 0, true);

    tally->packet.traffic.count++;
    tally_add(tally, 0, 0);
    if (g_hash_table_size(tallies) > known)
        tallies_flush();
    return tally;
}

void
tallies_flush(void)
{
    for (; with_news != NULL; with_news = g_slist_delete_link(with_news, with_news)) {
        Tally *tally = with_news->data;
        channel_send(outer_half, &tally->packet, true);
        tally->packet.traffic = (Traffic){0};
        tally->has_news = false;
    }
}

int
tallies_tend(void)
{
    if (with_news == NULL)
        return -1;
    gint64 left = due - g_get_monotonic_time();
    if (left > 0)
        return (int)(left / G_TIME_SPAN_MILLISECOND) + 1;
    tallies_flush();
    return -1;
}
