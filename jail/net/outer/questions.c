#include "jail/net/outer/questions.h"

#include <errno.h>

#include "jail/net/outer/dialer.h"
#include "jail/net/outer/hosts.h"
#include "jail/net/outer/notice.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"

typedef struct {
    char *entry;  /* what an answer would list */
    GArray *held; /* of Packet */
    gint64 deadline;
    Watch notice;
} Question;

static GQueue questions; /* oldest first */
static unsigned patience;
static const char *label;
static Decider *decider;

void
questions_init(const GString *conf, Decider *decide)
{
    patience = conf_to_number(conf_get(conf, CONF_ASK));
    label = conf_get(conf, CONF_LABEL);
    decider = decide;
}

static Question *
find(const char *entry)
{
    for (const GList *item = questions.head; item != NULL; item = item->next)
        if (g_str_equal(((const Question *)item->data)->entry, entry))
            return item->data;
    return NULL;
}

static void
question_end(Question *question, Decider *decide)
{
    g_queue_remove(&questions, question);
    for (unsigned i = 0; i < question->held->len; i++)
        decide(&g_array_index(question->held, Packet, i));
    loop_close(&question->notice);
    g_array_unref(question->held);
    g_free(question->entry);
    g_free(question);
}

static void
on_notice(Watch *watch, uint32_t events)
{
    const Question *question = watch->owner;
    Packet packet;
    bool heard = channel_receive(watch->fd, &packet, 0);
    if (!heard && errno == EAGAIN)
        return;

    g_autofree char *entry = g_strdup(question->entry);
    loop_close(watch);
    if (heard)
        questions_answer(entry, packet.text);
}

bool
questions_hold(const Packet *request)
{
    if (patience == 0 || !whitelist_can_list(request->text))
        return false;

    g_autofree char *entry = whitelist_entry_for(request->text, (uint16_t)request->value);
    Question *question = find(entry);
    if (question == NULL && questions.length == QUESTIONS_MAX)
        return false;
    if (question == NULL) {
        question = g_new(Question, 1);
        *question = (Question){
            .entry = g_strdup(entry),
            .held = g_array_new(FALSE, FALSE, sizeof(Packet)),
            .deadline = g_get_monotonic_time() + patience * G_TIME_SPAN_SECOND,
            .notice = {notice_question(entry), on_notice, question},
        };
        loop_watch(&question->notice, EPOLLIN);
        g_queue_push_tail(&questions, question);
    }
    g_array_append_vals(question->held, request, 1);
    return true;
}

bool
questions_answer(const char *entry, const char *word)
{
    if (find(entry) == NULL)
        return false;
    if (g_str_equal(word, "once"))
        hosts_allow_here(entry);
    else if (g_str_equal(word, "always") || g_str_equal(word, "never"))
        hosts_store(entry, g_str_equal(word, "never"));
    return find(entry) == NULL;
}

void
questions_reconsider(void)
{
    for (GList *item = questions.head; item != NULL;) {
        Question *question = item->data;
        const Packet *first = &g_array_index(question->held, Packet, 0);
        item = item->next;
        if (hosts_match(first->text, (uint16_t)first->value) != MATCH_NONE)
            question_end(question, decider);
    }
}

static gint64
milliseconds_left(const Question *question)
{
    return (question->deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
}

int
questions_tend(void)
{
    for (Question *oldest; (oldest = g_queue_peek_head(&questions)) != NULL;
         question_end(oldest, dialer_refuse))
        if (milliseconds_left(oldest) > 0)
            return (int)MAX(milliseconds_left(oldest), 0);
    return -1;
}

/* An entry has nothing in it that JSON would escape. */
char *
questions_list(void)
{
    GString *list = g_string_new("[");
    for (const GList *item = questions.head; item != NULL; item = item->next) {
        const Question *question = item->data;
        g_string_append_printf(list, "%s{%s,\"host\":\"%s\",\"secondsLeft\":%d}",
                               item->prev != NULL ? "," : "", label, question->entry,
                               (int)(milliseconds_left(question) / 1000));
    }
    return g_string_free(g_string_append_c(list, ']'), FALSE);
}
