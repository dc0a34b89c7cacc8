/* Frames that are damaged on the way, or wrong from the start. */
#include "common/base/crc32c.h"
#include "common/msg/connection.h"
#include "qa/unit/msg/support/pair.h"
#include "qa/unit/unit.h"

/* The client has the key, and writes its own frame. */
static void expect_rejected(struct prefix prefix, const char *body, int error, const char *cause)
{
	uint8_t bytes[PREFIX_BYTES];
	struct iovec iov[] = { { bytes, sizeof(bytes) }, { (void *)body, strlen(body) } };

	pair_connect(0);
	sim_tuning(sim)->short_transfer_percent = 0;
	prefix.body_crc = crc32c(0, body, strlen(body));
	prefix_store(&prefix, bytes);
	ck_assert_int_eq(io_send(client.connection->socket, iov, 2), PREFIX_BYTES + strlen(body));
	RUN_UNTIL(sim, server.closed && client.closed, SECONDS(1));
	ck_assert_int_eq(server.error, error);
	ASSERT_CONTAINS(server.reason, cause);
	ASSERT_CONTAINS(last_warning, "client.test");
	ck_assert_uint_eq(server.received, 0);
	pair_stop();
}

START_TEST(an_oversized_frame_is_refused_from_its_prefix)
{
	expect_rejected((struct prefix){ MSG_MON_PING, .body_length = MAX_BODY_BYTES + 1 }, "",
			-EMSGSIZE, "oversized mon_ping");
	expect_rejected((struct prefix){ MSG_MON_PING, 2, .data_length = UINT32_MAX }, "",
			-EMSGSIZE, "oversized mon_ping");
}
END_TEST

START_TEST(an_unknown_type_is_refused)
{
	expect_rejected((struct prefix){ .type = 9999 }, "", -EBADMSG, "unknown message type 9999");
}
END_TEST

START_TEST(a_malformed_body_is_refused)
{
	expect_rejected((struct prefix){ .type = MSG_MON_PING }, "", -EBADMSG, "empty body");
	expect_rejected((struct prefix){ MSG_MON_PING, .body_length = 5 }, "\xdd\x7f\xff\xff\xff",
			-EBADMSG, "malformed body of mon_ping");
	expect_rejected((struct prefix){ MSG_MON_PING, 1, .data_length = KIB(64) }, "\xc1",
			-EBADMSG, "malformed body of mon_ping");
}
END_TEST

/* The second message is there because a damaged length can leave TLS waiting for more. */
static void expect_damage_found(int mode, uint64_t offset, size_t data_bytes)
{
	pair_connect(mode);
	sim_corrupt_after(client.machine, server.machine, offset);
	node_send(&client, 8, data_bytes);
	node_send(&client, 8, KIB(64));
	RUN_UNTIL(sim, server.closed, SECONDS(1));
	ck_assert_int_eq(server.error, -EBADMSG);
	ASSERT_CONTAINS(server.reason, mode ? "cannot decrypt" : "bad checksum");
	ck_assert_uint_eq(server.received, 0);
	pair_stop();
}

START_TEST(damage_to_any_byte_is_found_in_both_modes)
{
	const size_t body_bytes = 12, data_bytes = 8;

	for (int mode = 0; mode < 2; mode++) {
		for (size_t at = 0; at < PREFIX_BYTES + body_bytes + data_bytes + TRAILER_BYTES;
		     at++)
			expect_damage_found(mode, at, data_bytes);
		expect_damage_found(mode, KIB(700), MIB(1));
	}
}
END_TEST

UNIT_MAIN(an_oversized_frame_is_refused_from_its_prefix, an_unknown_type_is_refused,
	  a_malformed_body_is_refused, damage_to_any_byte_is_found_in_both_modes)
