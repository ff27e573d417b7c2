#include "jail/proxy/credential/renew.h"

#include <string.h>
#include <unistd.h>

#include "jail/proxy/credential/scrub.h"

#define PAUSE_SECONDS 30  /* between two questions */
#define ANSWER_SECONDS 40 /* more than the launcher gives the command */

static int launcher = -1;
static GMutex asking;
static gint64 next_question;
static SealedKey *latest;
static GSList *all; /* none is freed: a request may be using it */

void
renew_enable(int fd)
{
    launcher = fd;
}

const SealedKey *
renew_get_latest(const SealedKey *first)
{
    const SealedKey *later = g_atomic_pointer_get(&latest);
    return later != NULL ? later : first;
}

static Secret *
ask_launcher(void)
{
    g_autoptr(Secret) key = write(launcher, "", 1) == 1 ? secret_read(launcher, SEALED_KEY_SIZE_MAX,
                                                                      ANSWER_SECONDS, true, NULL)
                                                        : NULL;
    next_question = g_get_monotonic_time() + PAUSE_SECONDS * G_TIME_SPAN_SECOND;
    size_t length = key != NULL ? strcspn((const char *)key->bytes, "\n") : 0;
    if (length == 0 || length == key->length)
        return NULL;
    secret_crop(key, 0, length);
    return g_steal_pointer(&key);
}

bool
renew_after(const SealedKey *refused)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&asking);
    if (renew_get_latest(refused) != refused)
        return true;
    g_autoptr(Secret) key =
        launcher >= 0 && g_get_monotonic_time() >= next_question ? ask_launcher() : NULL;
    if (key == NULL || secret_equal(key, refused->key))
        return false;

    SealedKey *renewed = g_memdup2(refused, sizeof *refused);
    renewed->spellings = scrub_list_spellings(key);
    renewed->key = g_steal_pointer(&key);
    all = g_slist_prepend(all, renewed);
    g_atomic_pointer_set(&latest, renewed);
    return true;
}
