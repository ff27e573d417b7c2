#include "jail/proxy/podman/slots.h"

#include "jail/sys/conf.h"
#include "jail/sys/error.h"

typedef struct {
    gint64 settled_at;
    unsigned number; /* 0 if it is free */
    bool has_sources;
    bool has_started;
} Slot;

static Staging *staging;
static Slot slots[CONTAINERS_MAX];
static unsigned last_number;

void
slots_init(Staging *own)
{
    staging = own;
}

static bool
is_in_use(const GString *request, unsigned number)
{
    for (const char *used = NULL; (used = conf_next(request, SLOT_IN_USE, used)) != NULL;)
        if (conf_to_number(used) == number)
            return true;
    return false;
}

/* Frees what it can, and returns a free one, or NULL. */
static Slot *
make_room(const GString *request, gint64 since)
{
    Slot *found = NULL;
    for (Slot *slot = slots; slot < slots + CONTAINERS_MAX; slot++) {
        if (slot->number != 0 && slot->settled_at < since && !is_in_use(request, slot->number)) {
            staging_remove_slot(staging, slot->number);
            slot->number = 0;
        }
        if (slot->number == 0)
            found = slot;
    }
    return found;
}

unsigned
slots_take(const GString *request, gint64 since, GError **error)
{
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(Source));
    for (const char *text = NULL; (text = conf_next(request, SLOT_SOURCE, text)) != NULL;)
        g_array_append_vals(sources, &(Source){text + (*text != '\0'), *text == SLOT_WRITE}, 1);

    Slot *slot = make_room(request, since);
    if (slot == NULL || sources->len > MOUNTS_MAX) {
        g_set_error(error, JAIL_ERROR, 0,
                    "a launch has at most %d containers, with %d mounts each; remove some",
                    CONTAINERS_MAX, MOUNTS_MAX);
        return 0;
    }
    if (!staging_add_slot(staging, ++last_number, sources, error))
        return 0;

    *slot = (Slot){G_MAXINT64, last_number, sources->len > 0};
    return slot->number;
}

void
slots_settle(unsigned number)
{
    for (Slot *slot = slots; slot < slots + CONTAINERS_MAX; slot++)
        if (slot->number == number)
            slot->settled_at = g_get_monotonic_time();
}

bool
slots_may_start(unsigned number)
{
    for (Slot *slot = slots; number != 0 && slot < slots + CONTAINERS_MAX; slot++) {
        if (slot->number == number && !(slot->has_sources && slot->has_started)) {
            slot->has_started = true;
            return true;
        }
    }
    return false;
}
