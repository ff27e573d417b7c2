/* Reading one HTTP request from a Jail, strictly, and answering it. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define REQUEST_HEAD_MAX 16384
#define REQUEST_BODY_MAX (1 << 20)
#define REQUEST_SECONDS 30

typedef struct {
    char *method;
    char *path;    /* as it was sent: printable, and not decoded */
    json_t *query; /* an object; each key has an array of its values */
    json_t *body;  /* an object, or NULL if there was none */
    bool upgrades;
} Request;

/* Reads no byte beyond it. The caller owns the result. */
Request *request_read(int client, GError **error);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

void request_answer(int client, int status, const json_t *body);
