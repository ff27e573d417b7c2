/* slop-probe PORT…: asks these ports of the loopback, all at once, what they are, and prints a line
 * for each as soon as it knows; see health.h. The broker runs it, so that a server's bytes are read
 * apart from the vault, by a process that can open no file. Only this program links libcurl, which
 * takes as long to load as a bare bubblewrap to start. */
#include <curl/curl.h>
#include <unistd.h>

#include "jail/sys/seccomp/seccomp.h"
#include "localai/health.h"

#define REPLY_SIZE_MAX (8 << 20)
#define NAMES_MAX 1000

typedef enum {
    TAGS,
    LOADED,
    MODELS,
    STUDIO,
    LISTS
} List;

/* ollama's two, everyone's, and LM Studio's own. */
static const struct {
    const char *path;
    const char *key;
} lists[LISTS] = {{"/api/tags", "models"},
                  {"/api/ps", "models"},
                  {"/v1/models", "data"},
                  {"/api/v1/models", "models"}};

typedef struct EndpointProbe EndpointProbe;

typedef struct {
    EndpointProbe *probe;
    CURL *handle;
    GString *body;
    CURLcode result;
} ProbeRequest;

struct EndpointProbe {
    ProbeRequest requests[LISTS];
    int open;
    uint16_t port;
};

static CURLM *multi;

static size_t
on_bytes(char *bytes, size_t size, size_t count, void *data)
{
    GString *body = data;
    g_string_append_len(body, bytes, (gssize)count);
    return body->len <= REPLY_SIZE_MAX ? count : 0;
}

static void
ask(EndpointProbe *probe, ProbeRequest *request, const char *path)
{
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%u%s", probe->port, path);
    *request = (ProbeRequest){probe, curl_easy_init(), g_string_new(NULL)};
    CURL *handle = request->handle;
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http");
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(handle, CURLOPT_IPRESOLVE, (long)CURL_IPRESOLVE_V4);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)PROBE_SECONDS);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, request->body);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, request);
    curl_multi_add_handle(multi, handle);
    probe->open++;
}

static long
status_of(const ProbeRequest *request)
{
    long status = 0;
    curl_easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    return request->result == CURLE_OK ? status : 0;
}

/* The models in a good reply, which the caller owns; or NULL. */
static json_t *
read_models(const EndpointProbe *probe, List list)
{
    const ProbeRequest *request = &probe->requests[list];
    json_auto_t *reply = json_loadb(request->body->str, request->body->len, 0, NULL);
    return status_of(request) == 200 ? json_incref(json_object_get(reply, lists[list].key)) : NULL;
}

static const char *
state_of_failure(const ProbeRequest *request)
{
    switch (request->result) {
    case CURLE_OPERATION_TIMEDOUT:
        return PROBE_SILENT;
    case CURLE_COULDNT_CONNECT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        return PROBE_DOWN;
    default:
        return status_of(request) == 503   ? PROBE_LOADING
               : status_of(request) == 401 ? PROBE_LOCKED
                                           : PROBE_FOREIGN;
    }
}

static void
add_names(json_t *result, const json_t *models, const char *key)
{
    json_t *local = json_array();
    json_t *remote = json_array();
    json_auto_t *last = json_array();
    for (size_t i = 0; i < MIN(json_array_size(models), NAMES_MAX); i++) {
        const json_t *model = json_array_get(models, i);
        json_t *name = json_object_get(model, key);
        if (!json_is_string(name) || !model_check_id(json_string_value(name), NULL))
            continue;
        bool is_remote = json_string_length(json_object_get(model, "remote_host")) > 0 ||
                         json_string_length(json_object_get(model, "remote_model")) > 0;
        /* These only embed, whatever they are called, and the first model is chatted with. */
        const char *family =
            json_string_value(json_object_get(json_object_get(model, "details"), "family"));
        json_array_append(is_remote                                            ? remote
                          : family != NULL && g_str_has_suffix(family, "bert") ? last
                                                                               : local,
                          name);
    }
    json_array_extend(local, last);
    json_object_update_new(result, json_pack("{so so}", "models", local, "remote", remote));
}

/* Notes the context of each of @models that has its name at @name and the tokens at
 * @key, or in an object there at @inner. */
static void
add_contexts(json_t *contexts, const json_t *models, const char *name, const char *key,
             const char *inner)
{
    for (size_t i = 0; i < MIN(json_array_size(models), NAMES_MAX); i++) {
        const json_t *model = json_array_get(models, i);
        const char *id = json_string_value(json_object_get(model, name));
        const json_t *value = json_object_get(model, key);
        json_int_t tokens =
            json_integer_value(inner != NULL ? json_object_get(value, inner) : value);
        if (id != NULL && model_check_id(id, NULL) && tokens > 0 && tokens <= G_MAXINT &&
            json_object_size(contexts) < NAMES_MAX)
            json_object_set_new(contexts, id, json_integer(tokens));
    }
}

static json_t *
contexts_new(const json_t *loaded, const json_t *models, const json_t *studio)
{
    json_t *contexts = json_object();
    add_contexts(contexts, loaded, "name", "context_length", NULL);
    add_contexts(contexts, models, "id", "meta", "n_ctx");       /* llama.cpp */
    add_contexts(contexts, models, "id", "max_model_len", NULL); /* vLLM */
    for (size_t i = 0; i < json_array_size(studio); i++)
        add_contexts(contexts, json_object_get(json_array_get(studio, i), "loaded_instances"), "id",
                     "config", "context_length");
    return contexts;
}

/* Only for advice. Some llama.cpp lists its models as ollama does too. */
static const char *
name_server(const json_t *tags, const json_t *models, const json_t *studio)
{
    const char *owner = json_string_value(json_object_get(json_array_get(models, 0), "owned_by"));
    return g_strcmp0(owner, "llamacpp") == 0 ? SERVER_LLAMA
           : g_strcmp0(owner, "vllm") == 0   ? SERVER_VLLM
           : tags != NULL                    ? SERVER_OLLAMA
           : studio != NULL                  ? SERVER_STUDIO
                                             : SERVER_OTHER;
}

static void
print_result(const EndpointProbe *probe)
{
    json_auto_t *tags = read_models(probe, TAGS);
    json_auto_t *loaded = read_models(probe, LOADED);
    json_auto_t *models = read_models(probe, MODELS);
    json_auto_t *studio = read_models(probe, STUDIO);

    /* The list that the relay goes by. */
    long status = status_of(&probe->requests[TAGS]);
    bool has_no_tags = tags == NULL && (status == 200 || status == 404);
    const ProbeRequest *request = &probe->requests[has_no_tags ? MODELS : TAGS];
    const json_t *listed = has_no_tags ? models : tags;

    json_auto_t *result = json_pack("{si ss}", "port", probe->port, "state",
                                    listed != NULL ? PROBE_UP : state_of_failure(request));
    if (listed != NULL) {
        curl_off_t microseconds = 0;
        curl_easy_getinfo(request->handle, CURLINFO_TOTAL_TIME_T, &microseconds);
        json_object_update_new(result, json_pack("{sI ss so}", "latencyMs",
                                                 (json_int_t)(microseconds + 999) / 1000, "server",
                                                 name_server(tags, models, studio), "contexts",
                                                 contexts_new(loaded, models, studio)));
        add_names(result, listed, has_no_tags ? "id" : "name");
    }
    json_dumpf(result, stdout, JSON_COMPACT);
    putchar('\n');
    fflush(stdout);
}

int
main(int argc, char **argv)
{
    static EndpointProbe probes[ENDPOINTS_MAX];
    int count = 0;
    for (guint64 port; count < MIN(argc - 1, ENDPOINTS_MAX) &&
                       g_ascii_string_to_unsigned(argv[count + 1], 10, 1, UINT16_MAX, &port, NULL);)
        probes[count++].port = (uint16_t)port;
    if (count == 0) {
        fputs("slop-probe is started by slop.\n", stderr);
        return 2;
    }

    alarm(2 * PROBE_SECONDS);
    json_object_seed(0); /* it reads /dev/urandom */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || (multi = curl_multi_init()) == NULL ||
        !seccomp_confine(&seccomp_probe))
        _exit(1);

    for (int i = 0; i < count; i++)
        for (int list = 0; list < LISTS; list++)
            ask(&probes[i], &probes[i].requests[list], lists[list].path);

    for (int running = 1; running > 0 && curl_multi_perform(multi, &running) == CURLM_OK;) {
        for (const CURLMsg *done; (done = curl_multi_info_read(multi, &(int){0})) != NULL;) {
            ProbeRequest *request = NULL;
            curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, (char **)&request);
            request->result = done->data.result;
            if (--request->probe->open == 0)
                print_result(request->probe);
        }
        if (running > 0)
            curl_multi_poll(multi, NULL, 0, 1000, NULL);
    }
    _exit(0);
}
