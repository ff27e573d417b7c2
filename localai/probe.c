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

typedef struct EndpointProbe EndpointProbe;

typedef struct {
    EndpointProbe *probe;
    CURL *handle;
    GString *body;
    CURLcode result;
} ProbeRequest;

struct EndpointProbe {
    ProbeRequest tags;
    ProbeRequest loaded;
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

/* The "models" of a good reply, which the caller owns; or NULL. */
static json_t *
read_models(const ProbeRequest *request)
{
    long status = 0;
    curl_easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    json_auto_t *reply = json_loadb(request->body->str, request->body->len, 0, NULL);
    json_t *models = json_object_get(reply, "models");
    return request->result == CURLE_OK && status == 200 ? json_incref(models) : NULL;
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
        return PROBE_FOREIGN;
    }
}

static void
add_names(json_t *result, const json_t *models)
{
    json_t *local = json_array();
    json_t *remote = json_array();
    json_auto_t *last = json_array();
    for (size_t i = 0; i < MIN(json_array_size(models), NAMES_MAX); i++) {
        const json_t *model = json_array_get(models, i);
        json_t *name = json_object_get(model, "name");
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

static void
add_contexts(json_t *result, const json_t *loaded)
{
    json_t *contexts = json_object();
    for (size_t i = 0; i < MIN(json_array_size(loaded), NAMES_MAX); i++) {
        const char *name = NULL;
        json_int_t tokens = 0;
        if (json_unpack(json_array_get(loaded, i), "{ss sI}", "name", &name, "context_length",
                        &tokens) == 0 &&
            model_check_id(name, NULL) && tokens > 0 && tokens <= G_MAXINT)
            json_object_set_new(contexts, name, json_integer(tokens));
    }
    json_object_set_new(result, "contexts", contexts);
}

static void
print_result(const EndpointProbe *probe)
{
    json_auto_t *models = read_models(&probe->tags);
    json_auto_t *loaded = read_models(&probe->loaded);
    json_auto_t *result = json_pack("{si ss}", "port", probe->port, "state",
                                    models != NULL ? PROBE_UP : state_of_failure(&probe->tags));
    if (models != NULL) {
        curl_off_t microseconds = 0;
        curl_easy_getinfo(probe->tags.handle, CURLINFO_TOTAL_TIME_T, &microseconds);
        json_object_set_new(result, "latencyMs", json_integer((microseconds + 999) / 1000));
        add_names(result, models);
        add_contexts(result, loaded);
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

    for (int i = 0; i < count; i++) {
        ask(&probes[i], &probes[i].tags, "/api/tags");
        ask(&probes[i], &probes[i].loaded, "/api/ps");
    }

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
