/* What the relay says itself. Errors have the shape that OpenAI's and Anthropic's clients show, and
 * a status after which they do not try again in silence. Each of these ends the request. */
#pragma once

#include "jail/proxy/ollama/exchange.h"

const char *reply_method_of(struct evhttp_request *request);

/* As it was sent, without the query. */
const char *reply_path_of(struct evhttp_request *request);

void reply_json(struct evhttp_request *request, int status, const char *text);

/* Refuses, and tells the Gate for its log. */
void reply_blocked(struct evhttp_request *request, const Service *service, const char *why);

/* Says that the server @how, and what to do about that. */
void reply_down(struct evhttp_request *request, const Service *service, const char *how);

/* Closes the connection after what has been sent of a reply, so that it is seen to be cut. */
void reply_break_off(struct evhttp_request *request);
