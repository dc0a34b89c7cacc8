/* Who gets in, and what it costs to turn the others away. */
#include <openssl/ssl.h>

#include "common/msg/connection.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

static void expect_refusal(const credential_t *credential, const char *cause)
{
	node_connect_as(&client, &server, credential);
	node_send(&client, 10, 10);
	RUN_UNTIL(sim, !client.connection, SECONDS(1));
	ck_assert_int_eq(client.error, -EACCES);
	ASSERT_CONTAINS(client.reason, cause);
	ck_assert_uint_eq(client.opened + server.accepted, 0);
}

START_TEST(a_wrong_key_is_refused_and_logged_once_a_second)
{
	credential_t credential = credential_for("client.test", CAP_READ);

	pair_start(0);
	credential.key.data[31] ^= 1;
	for (int i = 0; i < 5; i++)
		expect_refusal(&credential, "the key is wrong");
	ck_assert_uint_eq(warnings, 1);
	ASSERT_CONTAINS(last_warning, "client.test");
	sim_run_for(sim, SECONDS(1));
	expect_refusal(&credential, "the key is wrong");
	ASSERT_CONTAINS(last_warning, "4 more");
	pair_stop();
}
END_TEST

START_TEST(an_unknown_or_malformed_identity_is_refused)
{
	credential_t credential = credential_for("client.unknown", CAP_READ);

	pair_start(0);
	expect_refusal(&credential, "identity is unknown");
	credential.identity = bytes_of_string("not msgpack");
	expect_refusal(&credential, "identity is unknown");
	pair_stop();
}
END_TEST

START_TEST(a_ticket_does_not_fit_wider_capabilities)
{
	secret_t key = credential_for("client.test", CAP_READ).key;
	credential_t credential = credential_for("client.test", CAP_READ | CAP_WRITE);

	pair_start(0);
	credential.key = key;
	expect_refusal(&credential, "the key is wrong");
	pair_stop();
}
END_TEST

static SSL *impostor;

static SSL *server_with_a_certificate(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	X509 *certificate = X509_new();

	ck_assert(X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
		  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
		  X509_set_pubkey(certificate, key) && X509_sign(certificate, key, NULL) &&
		  SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1));

	SSL *ssl = SSL_new(context);

	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
	X509_free(certificate);
	EVP_PKEY_free(key);
	SSL_CTX_free(context);
	return ssl;
}

static int step_as_impostor(struct handshake *handshake, bytes_t *in, struct builder *out,
			    UNUSED struct error *error)
{
	char *flight;

	BIO_write(SSL_get_rbio(impostor), in->data, (int)in->length);
	*in = bytes_of(in->data + in->length, 0);
	if (SSL_accept(impostor) == 1)
		SSL_write(impostor, handshake->hello, HELLO_BYTES);

	long length = BIO_get_mem_data(SSL_get_wbio(impostor), &flight);

	builder_append(out, flight, length);
	BIO_reset(SSL_get_wbio(impostor));
	return -EAGAIN;
}

START_TEST(a_certificate_is_no_substitute_for_the_key)
{
	credential_t credential = credential_for("client.test", CAP_READ);

	pair_start(0);
	impostor = server_with_a_certificate();
	server.messenger->config.handshake = &(struct handshake_ops){ step_as_impostor };
	expect_refusal(&credential, "certificate");
	SSL_free(impostor);
	pair_stop();
}
END_TEST

static uint8_t claimed_versions[2][2]; /* by the accepting end, and by the connecting end */

static int step_with_other_versions(struct handshake *handshake, bytes_t *in, struct builder *out,
				    struct error *error)
{
	memcpy(handshake->hello, claimed_versions[handshake->credential != NULL], 2);
	return tls_handshake.step(handshake, in, out, error);
}

START_TEST(ends_agree_on_the_highest_wire_version_that_they_share)
{
	static const struct handshake_ops ops = { .step = step_with_other_versions };
	static const struct {
		uint8_t claimed[2][2], agreed;
	} cases[] = { { { { 1, 9 }, { 1, 1 } }, 1 },
		      { { { 2, 4 }, { 3, 7 } }, 4 },
		      { { { 5, 9 }, { 1, 5 } }, 5 },
		      { { { 8, 9 }, { 1, 7 } }, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pair_start(0);
		server.messenger->config.handshake = client.messenger->config.handshake = &ops;
		memcpy(claimed_versions, cases[i].claimed, sizeof(claimed_versions));
		node_connect(&client, &server);
		node_send(&client, 10, 10);
		RUN_UNTIL(sim, server.received || client.closed, SECONDS(1));
		if (cases[i].agreed) {
			ck_assert_uint_eq(connection_version(client.connection), cases[i].agreed);
			ck_assert_uint_eq(connection_version(server.connection), cases[i].agreed);
		} else {
			ck_assert_int_eq(client.error, -EPROTONOSUPPORT);
			ASSERT_CONTAINS(client.reason, "versions 8 to 9, and this one 1 to 7");
		}
		pair_stop();
	}
}
END_TEST

START_TEST(a_dead_port_refuses_and_a_frozen_server_times_out)
{
	pair_start(0);
	sim_pause(server.process);
	node_connect(&client, &server);
	RUN_UNTIL(sim, client.closed == 1, HANDSHAKE_TIMEOUT_NS + SECONDS(1));
	ck_assert_int_eq(client.error, -ETIMEDOUT);
	ASSERT_CONTAINS(client.reason, "handshake");

	node_kill(&server);
	node_connect(&client, &server);
	RUN_UNTIL(sim, client.closed == 2, SECONDS(1));
	ck_assert_int_eq(client.error, -ECONNREFUSED);
	pair_stop();
}
END_TEST

START_TEST(a_port_in_use_is_named)
{
	struct error error;

	pair_start(0);
	ck_assert_int_eq(messenger_listen(server.messenger, &server.addr,
					  &(struct listener_config){ 0 }, &error),
			 -EADDRINUSE);
	ASSERT_CONTAINS(error.text, ":7000");
	pair_stop();
}
END_TEST

static void ignore(UNUSED struct io_socket *socket, UNUSED unsigned events)
{
}

static struct io_socket *open_bare_socket(struct io *io)
{
	struct io_socket *socket;

	ck_assert_int_eq(io_connect(io, NULL, &server.addr, &socket), 0);
	socket->ready = ignore;
	return socket;
}

static void expect_turned_away(const char *bytes, size_t length, const char *cause)
{
	struct io_socket *socket = open_bare_socket(client.io);

	sim_run_for(sim, SECONDS(1));
	ck_assert_int_eq(io_send(socket, &(struct iovec){ (void *)bytes, length }, 1), length);
	sim_run_for(sim, MILLISECONDS(100));
	ck_assert_uint_eq(sim_open_handles(server.process), 1);
	ASSERT_CONTAINS(last_warning, cause);
	io_close_socket(socket);
}

START_TEST(other_protocols_are_turned_away_at_once)
{
	pair_start(0);
	sim_tuning(sim)->short_transfer_percent = 0;
	expect_turned_away("GET / HTTP/1.1\r\n", 16, "does not speak TLS");
	expect_turned_away("\x16\x03\x01\x00\x10\x01\x01\xff\xff", 9, "too long");
	expect_turned_away("\x16\x03\x01\x00\x05\x01\x00\x00\x01x", 10, "TLS handshake failed");
	pair_stop();
}
END_TEST

START_TEST(silent_sockets_are_bounded_and_crowd_out_no_handshake)
{
	struct io_socket *silent[1200];

	pair_start(0);

	struct io *noisy = sim_io(sim_spawn(sim_add_machine(sim), "noisy"));

	sim_delay_link(client.machine, server.machine, MILLISECONDS(500));
	node_connect(&client, &server);
	RUN_UNTIL(sim, sim_open_handles(server.process) == 2, SECONDS(2));
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++) {
		silent[i] = open_bare_socket(noisy);
		sim_run_for(sim, MICROSECONDS(100));
	}
	ck_assert(!server.accepted);
	ck_assert_uint_le(sim_open_handles(server.process), 520);
	RUN_UNTIL(sim, server.accepted, SECONDS(3));
	RUN_UNTIL(sim, sim_open_handles(server.process) == 2, HANDSHAKE_TIMEOUT_NS);
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		io_close_socket(silent[i]);
	pair_stop();
}
END_TEST

UNIT_MAIN(a_wrong_key_is_refused_and_logged_once_a_second,
	  an_unknown_or_malformed_identity_is_refused, a_ticket_does_not_fit_wider_capabilities,
	  a_certificate_is_no_substitute_for_the_key,
	  ends_agree_on_the_highest_wire_version_that_they_share,
	  a_dead_port_refuses_and_a_frozen_server_times_out, a_port_in_use_is_named,
	  other_protocols_are_turned_away_at_once,
	  silent_sockets_are_bounded_and_crowd_out_no_handshake)
