#include "common/msg/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* RFC 8446 allows AES-GCM about 2^24.5 records under one key, and OpenSSL does not count them. */
enum {
	RECORDS_PER_KEY = 1 << 23
};

/* An idle connection holds no buffers, but for a few that have been busy: 33 KiB each. */
enum {
	BUSY_RECORDS = 256,
	MAX_KEEPERS = 32
};

enum stage {
	STAGE_NEW,
	STAGE_PROVING,
	STAGE_PROVED /* and our hello is sent */
};

struct tls_context {
	SSL_CTX *ssl;
	BIO_METHOD *memory;
	unsigned keepers; /* of buffers */
};

struct tls {
	SSL *ssl;
	struct tls_context *context;
	uint32_t records;
	bool keeps_buffers;
	/* For the length of one call into OpenSSL. */
	struct handshake *handshake;
	bytes_t *in;
	uint8_t *out;
	size_t room;
	bool starved, unknown_identity;
};

/* The BIO */

static int read_memory(BIO *bio, char *to, size_t room, size_t *length)
{
	struct tls *tls = BIO_get_data(bio);

	*length = tls->in ? MIN(room, (size_t)tls->in->length) : 0;
	tls->starved = !*length;
	if (tls->starved) {
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(to, tls->in->data, *length);
	*tls->in = bytes_of(tls->in->data + *length, tls->in->length - *length);
	return 1;
}

/* While decrypting there is no room. Only an alert is lost by that, and the connection with it. */
static int write_memory(BIO *bio, const char *from, size_t length, size_t *written)
{
	struct tls *tls = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	if (length > tls->room)
		return 0;
	tls->out = mempcpy(tls->out, from, length);
	tls->room -= length;
	*written = length;
	return 1;
}

static long control_memory(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
	return command == BIO_CTRL_FLUSH;
}

/* Keys */

static SSL_SESSION *session_of(SSL *ssl, const secret_t *key)
{
	static const uint8_t aes_128_gcm_sha256[] = { 0x13, 0x01 };
	const SSL_CIPHER *cipher = SSL_CIPHER_find(ssl, aes_128_gcm_sha256);
	SSL_SESSION *session = SSL_SESSION_new();

	if (session && cipher &&
	    SSL_SESSION_set1_master_key(session, key->data, sizeof(key->data)) &&
	    SSL_SESSION_set_cipher(session, cipher) &&
	    SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
		return session;
	SSL_SESSION_free(session);
	return NULL;
}

static int offer_key(SSL *ssl, UNUSED const EVP_MD *digest, const uint8_t **identity,
		     size_t *length, SSL_SESSION **session)
{
	const struct tls *tls = SSL_get_app_data(ssl);
	const credential_t *credential = tls->handshake->credential;

	*identity = credential->identity.data;
	*length = credential->identity.length;
	*session = session_of(ssl, &credential->key);
	return *session != NULL;
}

/* With no session and no certificate to go on, OpenSSL answers "handshake failure". */
static int find_key(SSL *ssl, const uint8_t *identity, size_t length, SSL_SESSION **session)
{
	struct tls *tls = SSL_get_app_data(ssl);
	secret_t key;

	*session = NULL;
	tls->unknown_identity =
		tls->handshake->find_key(tls->handshake, bytes_of(identity, length), &key) != 0;
	if (tls->unknown_identity)
		return 1;
	*session = session_of(ssl, &key);
	OPENSSL_cleanse(&key, sizeof(key));
	return *session != NULL;
}

/* Errors. The queue is the thread's, which may be a program's own, so nothing is left in it. */

static int take_failure(struct error *error, int code, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	return error_set(error, code, "%s: %s", what, reason ? reason : "the stream was ended");
}

static const char *cause_of_refusal(const struct tls *tls)
{
	if (tls->unknown_identity)
		return "the identity is unknown or has expired";
	switch (ERR_GET_REASON(ERR_peek_error())) {
	case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
	case SSL_R_TLSV13_ALERT_MISSING_EXTENSION:
	case SSL_R_TLSV1_ALERT_UNKNOWN_PSK_IDENTITY:
		return "the identity is unknown there or has expired";
	case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
	case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
	case SSL_R_BINDER_DOES_NOT_VERIFY:
		return "the key is wrong";
	case SSL_R_CERTIFICATE_VERIFY_FAILED:
		return "the other end offered a certificate instead of proving the key";
	default:
		return NULL;
	}
}

static int take_handshake_failure(const struct tls *tls, struct error *error)
{
	const char *refusal = cause_of_refusal(tls);

	if (!refusal)
		return take_failure(error, -EPROTO, "the TLS handshake failed");
	ERR_clear_error();
	return error_set(error, -EACCES, "authentication failed: %s", refusal);
}

/* The context */

/* Whatever the system's configuration of OpenSSL says. No certificate is trusted. */
static bool configure(SSL_CTX *ssl)
{
	SSL_CTX_clear_options(ssl, SSL_OP_ENABLE_MIDDLEBOX_COMPAT | SSL_OP_ALLOW_NO_DHE_KEX |
					   SSL_OP_ENABLE_KTLS);
	SSL_CTX_set_options(ssl, SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_psk_use_session_callback(ssl, offer_key);
	SSL_CTX_set_psk_find_session_callback(ssl, find_key);
	return SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) &&
	       SSL_CTX_set_max_proto_version(ssl, TLS1_3_VERSION) &&
	       SSL_CTX_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256") &&
	       SSL_CTX_set1_groups_list(ssl, "X25519") && SSL_CTX_set_num_tickets(ssl, 0) &&
	       SSL_CTX_set_max_early_data(ssl, 0) && SSL_CTX_set_recv_max_early_data(ssl, 0) &&
	       SSL_CTX_set_block_padding(ssl, 0);
}

int tls_context_create(struct tls_context **made, struct error *error)
{
	struct tls_context *context = malloc(sizeof(*context));

	if (!context)
		return error_set_errno(error, -ENOMEM, "cannot set up TLS");
	context->ssl = SSL_CTX_new(TLS_method());
	context->memory = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "tenure");
	if (!context->ssl || !context->memory || !configure(context->ssl)) {
		tls_context_destroy(context);
		return take_failure(error, -EINVAL, "cannot set up TLS");
	}
	BIO_meth_set_read_ex(context->memory, read_memory);
	BIO_meth_set_write_ex(context->memory, write_memory);
	BIO_meth_set_ctrl(context->memory, control_memory);
	*made = context;
	return 0;
}

void tls_context_destroy(struct tls_context *context)
{
	if (!context)
		return;
	SSL_CTX_free(context->ssl);
	BIO_meth_free(context->memory);
	free(context);
}

/* The handshake */

/*
 * OpenSSL allocates whatever size a ClientHello declares, so it is started only once a small one
 * has come whole, in one record.
 */
static int check_client_hello(bytes_t in, struct error *error)
{
	const uint32_t head = SSL3_RT_HEADER_LENGTH + SSL3_HM_HEADER_LENGTH;

	if (in.length && in.data[0] != SSL3_RT_HANDSHAKE)
		return error_set(error, -EPROTO, "the other end does not speak TLS");
	if (in.length < head)
		return -EAGAIN;

	uint32_t record = SSL3_RT_HEADER_LENGTH + (in.data[3] << 8 | in.data[4]);
	uint32_t message = head + (in.data[6] << 16 | in.data[7] << 8 | in.data[8]);

	if (record != message || record > MAX_HANDSHAKE_BYTES)
		return error_set(error, -EPROTO, "the TLS ClientHello is too long or malformed");
	return in.length < record ? -EAGAIN : 0;
}

static int start(struct handshake *handshake, struct error *error)
{
	struct tls *tls = calloc(1, sizeof(*tls));
	BIO *bio = NULL;

	handshake->tls = tls;
	if (tls)
		tls->ssl = SSL_new(handshake->tls_context->ssl);
	if (tls && tls->ssl && SSL_set_app_data(tls->ssl, tls))
		bio = BIO_new(handshake->tls_context->memory);
	if (!bio) {
		ERR_clear_error();
		return error_set_errno(error, -ENOMEM, "cannot start TLS");
	}
	BIO_set_data(bio, tls);
	BIO_set_init(bio, 1);
	SSL_set_bio(tls->ssl, bio, bio);
	if (handshake->credential) {
		SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
		SSL_set_connect_state(tls->ssl);
	} else {
		SSL_set_accept_state(tls->ssl);
	}
	handshake->stage = STAGE_PROVING;
	return 0;
}

static int prove_key(struct tls *tls, struct error *error)
{
	if (SSL_do_handshake(tls->ssl) != 1)
		return tls->starved ? -EAGAIN : take_handshake_failure(tls, error);
	if (!SSL_session_reused(tls->ssl))
		return error_set(error, -EACCES, "authentication failed: no key was proved");
	if (SSL_write(tls->ssl, tls->handshake->hello, HELLO_BYTES) != HELLO_BYTES)
		return take_failure(error, -EPROTO, "cannot send the hello");
	tls->handshake->stage = STAGE_PROVED;
	return 0;
}

/* OpenSSL does not read ahead, so whatever follows this record stays in the input. */
static int read_hello(struct tls *tls, struct error *error)
{
	int length = SSL_read(tls->ssl, tls->handshake->peer_hello, HELLO_BYTES);

	if (length <= 0)
		return tls->starved ? -EAGAIN : take_handshake_failure(tls, error);
	if (length != HELLO_BYTES || SSL_pending(tls->ssl))
		return error_set(error, -EPROTO, "the hello is malformed");
	return 0;
}

static int step(struct handshake *handshake, bytes_t *in, struct builder *out, struct error *error)
{
	uint8_t flight[MAX_HANDSHAKE_BYTES];
	int err = 0;

	if (handshake->stage == STAGE_NEW && !handshake->credential)
		err = check_client_hello(*in, error);
	if (handshake->stage == STAGE_NEW && !err)
		err = start(handshake, error);
	if (err)
		return err;

	struct tls *tls = handshake->tls;

	*tls = (struct tls){ tls->ssl, .handshake = handshake, .in = in, .out = flight,
			     .room = sizeof(flight) };
	if (handshake->stage == STAGE_PROVING)
		err = prove_key(tls, error);
	if (!err)
		err = read_hello(tls, error);
	builder_append(out, flight, sizeof(flight) - tls->room);
	*tls = (struct tls){ .ssl = tls->ssl, .context = handshake->tls_context };
	return err;
}

const struct handshake_ops tls_handshake = { step };

void tls_free(struct tls *tls)
{
	if (!tls)
		return;
	if (tls->keeps_buffers)
		tls->context->keepers--;
	SSL_free(tls->ssl);
	free(tls);
}

/* Records */

static void keep_buffers(struct tls *tls)
{
	if (tls->keeps_buffers || tls->context->keepers == MAX_KEEPERS)
		return;
	tls->keeps_buffers = true;
	tls->context->keepers++;
	SSL_clear_mode(tls->ssl, SSL_MODE_RELEASE_BUFFERS);
}

ssize_t tls_encrypt(struct tls *tls, bytes_t plain, uint8_t *to, struct error *error)
{
	INVARIANT(plain.length && plain.length <= TLS_RECORD_BYTES);
	if (tls->records >= BUSY_RECORDS)
		keep_buffers(tls);
	tls->out = to;
	tls->room = plain.length + TLS_OVERHEAD_BYTES;

	bool done = (++tls->records % RECORDS_PER_KEY ||
		     SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED)) &&
		    SSL_write(tls->ssl, plain.data, (int)plain.length) == (int)plain.length;

	tls->room = 0;
	return done ? tls->out - to : take_failure(error, -EPROTO, "cannot encrypt");
}

ssize_t tls_decrypt(struct tls *tls, bytes_t *in, void *to, size_t room, struct error *error)
{
	size_t length;

	if (!in->length && !SSL_pending(tls->ssl))
		return -EAGAIN;
	tls->in = in;
	tls->starved = false;

	bool done = SSL_read_ex(tls->ssl, to, room, &length);

	tls->in = NULL;
	if (done)
		return (ssize_t)length;
	return tls->starved ? -EAGAIN : take_failure(error, -EBADMSG, "cannot decrypt");
}
