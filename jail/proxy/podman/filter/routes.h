/* The requests that a Jail may make of Podman: the table, and finding a hostile one in it. */
#pragma once

#include "jail/proxy/http/reader.h"
#include "jail/proxy/podman/filter/fields.h"

/* What the "*" in a path stands for. */
typedef enum {
    SUBJECT_NONE,
    SUBJECT_IMAGE,
    SUBJECT_CONTAINER,
    SUBJECT_EXEC,
} ApiSubject;

typedef enum {
    ACTION_RELAY,
    ACTION_ATTACH, /* relay, both ways */
    ACTION_START,  /* relay, if the supervisor agrees */
    ACTION_REMOVE, /* relay, with its volumes: nothing would find those later */
    ACTION_CREATE,
    ACTION_LIST,
    ACTION_EVENTS,
    ACTION_PULL,
} ApiAction;

/* Lists of keys have spaces between them. */
typedef struct {
    const char *method;
    const char *path; /* after /vVERSION/libpod/ */
    ApiSubject subject;
    ApiAction action;
    const char *query;   /* the keys that are passed on */
    const char *filters; /* the keys within "filters" that are */
    const char *ignored; /* the keys that are left out; others are refused, unless they are empty */
    const ApiField *body; /* NULL if there is none, and for ACTION_CREATE */
} ApiRoute;

typedef struct {
    const ApiRoute *route;
    char *api;     /* /vVERSION/libpod/ */
    char *name;    /* of the subject, decoded; or NULL */
    json_t *query; /* rebuilt: each key has an array of its values */
} ApiMatch;

/* Refuses a request that has no route, or does not keep to it. The caller owns the result. */
ApiMatch *routes_match(const HttpMessage *request, GError **error);
void match_free(ApiMatch *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ApiMatch, match_free)

/* The encoded path, with @name as its subject. The caller owns it. */
char *match_path(const ApiMatch *match, const char *name);
