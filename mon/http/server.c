#include "mon/http/server.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/io/bell.h"
#include "mon/http/metrics.h"

enum {
	DEFAULT_PORT = 7380,
	MAX_CONNECTIONS = 64,
	IDLE_SECONDS = 30,
	/* However many ask, the leader is asked at most this often. */
	FRESH_MILLISECONDS = 500,
	PATIENCE_SECONDS = 2
};

extern const unsigned char dashboard_html[], dashboard_css[], dashboard_js[];

struct http_server {
	struct monitor *monitor;
	struct MHD_Daemon *daemon;
	bool is_private;
	char url[ADDR_TEXT_SIZE + sizeof("http:///")];
	struct overview_request request;

	/* Shared with the server's thread. */
	pthread_mutex_t mutex;
	pthread_cond_t answered;
	struct bell *demand;
	uint64_t answers;
	char *overview; /* or NULL */

	/* That thread's own. */
	struct timespec asked;
};

/* On the loop */

static void take_overview(struct overview_request *request, bytes_t json)
{
	struct http_server *server = container_of(request, struct http_server, request);

	pthread_mutex_lock(&server->mutex);
	free(server->overview);
	server->overview = json.length ? must(strndup((const char *)json.data, json.length)) : NULL;
	server->answers++;
	pthread_cond_signal(&server->answered);
	pthread_mutex_unlock(&server->mutex);
}

static void fetch_overview(void *owner)
{
	struct http_server *server = owner;

	overview_fetch(server->monitor, &server->request);
}

/* On the server's thread */

static void refresh(struct http_server *server)
{
	uint64_t answers = server->answers;
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	if ((deadline.tv_sec - server->asked.tv_sec) * 1000 +
		    (deadline.tv_nsec - server->asked.tv_nsec) / 1000000 <
	    FRESH_MILLISECONDS)
		return;
	deadline.tv_sec += PATIENCE_SECONDS;
	bell_ring(server->demand);
	free(server->overview);
	server->overview = NULL;
	while (server->answers == answers &&
	       !pthread_cond_clockwait(&server->answered, &server->mutex, CLOCK_MONOTONIC,
				       &deadline))
		;
	clock_gettime(CLOCK_MONOTONIC, &server->asked);
}

/* For free(). NULL if no leader answers. */
static char *copy_overview(struct http_server *server)
{
	pthread_mutex_lock(&server->mutex);
	refresh(server);
	char *copy = server->overview ? must(strdup(server->overview)) : NULL;

	pthread_mutex_unlock(&server->mutex);
	return copy;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
			       const char *text)
{
	struct MHD_Response *response = must(
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY));

	MHD_add_response_header(response, "Content-Type", type);
	MHD_add_response_header(response, "Cache-Control", "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Content-Security-Policy",
				"default-src 'self'; img-src data:; frame-ancestors 'none'");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
	return respond(connection, status, "text/plain; charset=utf-8", why);
}

static enum MHD_Result serve_data(struct http_server *server, struct MHD_Connection *connection,
				  bool as_metrics)
{
	char *overview = copy_overview(server), *metrics = NULL;
	enum MHD_Result result;

	if (as_metrics) {
		metrics = metrics_format(overview);
		result = respond(connection, MHD_HTTP_OK,
				 "text/plain; version=0.0.4; charset=utf-8", metrics);
	} else if (overview) {
		result = respond(connection, MHD_HTTP_OK, "application/json", overview);
	} else {
		result = refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
				"This monitor has no leader. Are most of the monitors running?\n");
	}
	free(metrics);
	free(overview);
	return result;
}

/* A foreign page could read a server on loopback through a name of its own that points there. */
static bool names_this_machine(const char *host)
{
	char name[ADDR_TEXT_SIZE];
	struct in_addr ip;

	if (!host || host[0] == '[')
		return true;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(host, ":"), host);
	return strcasecmp(name, "localhost") == 0 || inet_pton(AF_INET, name, &ip) == 1;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
			     const char *method, UNUSED const char *version,
			     UNUSED const char *upload, UNUSED size_t *upload_size,
			     UNUSED void **state)
{
	static const struct {
		const char *path, *type;
		const unsigned char *text;
	} files[] = {
		{ "/", "text/html; charset=utf-8", dashboard_html },
		{ "/dashboard.css", "text/css; charset=utf-8", dashboard_css },
		{ "/dashboard.js", "text/javascript; charset=utf-8", dashboard_js },
	};
	struct http_server *server = context;

	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This server only shows.\n");
	if (server->is_private &&
	    !names_this_machine(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      "On loopback, ask for localhost or for the address.\n");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (strcmp(path, files[i].path) == 0)
			return respond(connection, MHD_HTTP_OK, files[i].type,
				       (const char *)files[i].text);
	if (strcmp(path, "/metrics") == 0 || strcmp(path, "/overview.json") == 0)
		return serve_data(server, connection, strcmp(path, "/metrics") == 0);
	return refuse(connection, MHD_HTTP_NOT_FOUND, "There are / and /metrics.\n");
}

/* Starting and stopping */

static bool is_loopback(const addr_t *addr)
{
	const struct in6_addr *ip = (const struct in6_addr *)(const void *)&addr->ip;

	return addr_is_ipv4(addr) ? ip->s6_addr[12] == IN_LOOPBACKNET
				  : memcmp(&addr->ip, &in6addr_loopback, sizeof(*ip)) == 0;
}

static bool listen_at(struct http_server *server, addr_t addr)
{
	char text[ADDR_TEXT_SIZE];
	struct sockaddr_storage where;

	addr_to_sockaddr(&addr, &where);
	server->is_private = is_loopback(&addr);
	server->daemon = MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD | (addr_is_ipv4(&addr) ? 0 : MHD_USE_IPv6), 0, NULL,
		NULL, serve, server, MHD_OPTION_SOCK_ADDR, &where, MHD_OPTION_CONNECTION_LIMIT,
		MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return false;
	addr.port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
	snprintf(server->url, sizeof(server->url), "http://%s/", addr_format(&addr, text));
	return true;
}

int http_start(struct monitor *monitor, const struct daemon_setup *setup,
	       struct http_server **started, struct error *error)
{
	const char *wanted = setup->options->mon_http_addr;
	addr_t addr = addr_ipv4(INADDR_LOOPBACK, DEFAULT_PORT);

	*started = NULL;
	if (strcmp(wanted, "off") == 0)
		return 0;
	if (wanted[0] && addr_parse(wanted, DEFAULT_PORT, &addr, error))
		return -EINVAL;

	struct http_server *server = NEW(struct http_server);

	*server = (struct http_server){ .monitor = monitor,
					.request.done = take_overview,
					.mutex = PTHREAD_MUTEX_INITIALIZER,
					.answered = PTHREAD_COND_INITIALIZER };

	int err = bell_create(setup->io, fetch_overview, server, &server->demand);

	if (err) {
		free(server);
		return error_set_errno(error, err, "cannot serve the dashboard");
	}
	/* Unless an address was asked for, a second monitor on this machine takes any port. */
	if (!listen_at(server, addr) &&
	    (wanted[0] || !listen_at(server, addr_ipv4(INADDR_LOOPBACK, 0)))) {
		err = error_set_errno(error, -errno, "cannot serve the dashboard at '%s'", wanted);
		bell_destroy(server->demand);
		free(server);
		return err ? err : -EIO;
	}
	log_info("the dashboard is at %s", server->url);
	overview_set_url(monitor, server->url);
	*started = server;
	return 0;
}

void http_stop(struct http_server *server)
{
	if (!server)
		return;
	take_overview(&server->request, (bytes_t){ 0 });
	MHD_stop_daemon(server->daemon);
	overview_set_url(server->monitor, NULL);
	overview_cancel(&server->request);
	bell_destroy(server->demand);
	free(server->overview);
	free(server);
}
