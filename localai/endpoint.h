/* Endpoints: model servers on ports of the loopback. A port is all that says where one is, so no
 * configuration can aim an agent at another host. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "vault/error.h"

#define ENDPOINTS_MAX 32
#define ENDPOINT_MODELS_MAX 100
#define ENDPOINT_USUAL_PORT 11434

#define MODEL_USUAL_TAG ":latest"
#define MODEL_USUAL_PREFIXES "library/", "registry.ollama.ai/library/"

/* ollama forwards such a model's requests to ollama.com, whether it was pulled or not. */
#define MODEL_CLOUD_ENDINGS ":cloud", "-cloud"

/* Offered by an Endpoint that declares no models, until its server has been heard from. The relay
 * puts the server's first model in its place. */
#define MODEL_PLACEHOLDER "default"

/* What a model's name has in it if the model is for embedding, and cannot chat. */
#define MODEL_EMBEDDING_MARK "embed"

/* An agent's first request alone can take half of the least. */
#define CONTEXT_TOKENS_LEAST 16384
#define CONTEXT_TOKENS_ADVISED 32768
#define OUTPUT_TOKENS_USUAL 8192

/* How long the relay waits for a model, for an agent that would give up sooner. */
#define MODEL_SILENCE_MILLISECONDS "900000"

typedef struct {
    char *id;
    char *name; /* or NULL */
    bool reasoning;
    unsigned context; /* in tokens; 0 if it is not known */
    unsigned output;  /* likewise */
} Model;

typedef struct {
    char *name;
    uint16_t port;
    char *role; /* or NULL */
    bool is_coordinator;
    bool is_default;
    GPtrArray *models;
    bool lists_itself; /* its models are what the server lists, and were not declared */
} Endpoint;

/* These own their strings, and the lists their items. */
Model *model_new(const char *id);
void model_free(Model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)
Endpoint *endpoint_new(void);
void endpoint_free(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_free)
GPtrArray *endpoint_list_new(void);

/* What is meant where none is declared. */
GPtrArray *endpoint_list_new_usual(void);

bool endpoint_check_name(const char *name, GError **error);

/* Refuses what is no plain name, or what ollama would send to its cloud. */
bool model_check_id(const char *id, GError **error);

/* Whether ollama takes the two names for one model. */
bool model_ids_agree(const char *one, const char *other);

/* Refuses an @endpoint that is incomplete, or that conflicts with one in @others. */
bool endpoint_check(const Endpoint *endpoint, const GPtrArray *others, GError **error);

/* The one whose first model an agent starts with: the coordinator, else the default, else if
 * @offline the first. NULL leaves it to the agent. */
const Endpoint *endpoints_leader(const GPtrArray *endpoints, bool offline);

bool endpoint_is_worker(const Endpoint *endpoint, const GPtrArray *endpoints);

/* The caller owns these: "ollama-NAME"; "ollama-NAME/ITS FIRST MODEL"; the address of its /v1. */
char *endpoint_provider(const Endpoint *endpoint);
char *endpoint_first_model(const Endpoint *endpoint);
char *endpoint_url(const Endpoint *endpoint);

/* Its first model's context in tokens, or if that is not known or less, @least. */
unsigned endpoint_context(const Endpoint *endpoint, unsigned least);

/* What the coordinator is told of a worker. The caller owns it. */
char *endpoint_describe(const Endpoint *endpoint);

/* What the relay passes to @endpoint, in the terms of jail/proxy/ollama/rules.h. The caller owns
 * it. */
json_t *endpoint_rules(const Endpoint *endpoint);
