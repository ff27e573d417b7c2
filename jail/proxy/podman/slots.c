#include "jail/proxy/podman/slots.h"

#include "jail/sys/error.h"
#include "jail/sys/conf.h"

typedef struct {
    gint64 settled_at;
    unsigned number; /* 0 if it is free */
    bool has_sources;
    bool has_started;
} Berth;

static Quay *quay;
static Berth berths[CONTAINERS_MAX];
static unsigned last_number;

void
berths_init(Quay *own)
{
    quay = own;
}

static bool
is_in_use(const GString *request, unsigned number)
{
    for (const char *used = NULL; (used = brief_next(request, BERTH_IN_USE, used)) != NULL;)
        if (brief_to_number(used) == number)
            return true;
    return false;
}

/* Frees what it can, and returns a free one, or NULL. */
static Berth *
make_room(const GString *request, gint64 since)
{
    Berth *found = NULL;
    for (Berth *berth = berths; berth < berths + CONTAINERS_MAX; berth++) {
        if (berth->number != 0 && berth->settled_at < since && !is_in_use(request, berth->number)) {
            quay_remove_berth(quay, berth->number);
            berth->number = 0;
        }
        if (berth->number == 0)
            found = berth;
    }
    return found;
}

unsigned
berths_take(const GString *request, gint64 since, GError **error)
{
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Source));
    for (const char *text = NULL; (text = brief_next(request, BERTH_SOURCE, text)) != NULL;)
        g_array_append_vals(sources, &(Source){text + (*text != '\0'), *text == BERTH_WRITE}, 1);

    Berth *berth = make_room(request, since);
    if (berth == NULL || sources->len > MOUNTS_MAX) {
        g_set_error(error, JAIL_ERROR, 0,
                    "a launch has at most %d containers, with %d mounts each; remove some",
                    CONTAINERS_MAX, MOUNTS_MAX);
        return 0;
    }
    if (!quay_add_berth(quay, ++last_number, sources, error))
        return 0;

    *berth = (Berth){G_MAXINT64, last_number, sources->len > 0};
    return berth->number;
}

void
berths_settle(unsigned number)
{
    for (Berth *berth = berths; berth < berths + CONTAINERS_MAX; berth++)
        if (berth->number == number)
            berth->settled_at = g_get_monotonic_time();
}

bool
berths_cast_off(unsigned number)
{
    for (Berth *berth = berths; number != 0 && berth < berths + CONTAINERS_MAX; berth++) {
        if (berth->number == number && !(berth->has_sources && berth->has_started)) {
            berth->has_started = true;
            return true;
        }
    }
    return false;
}
