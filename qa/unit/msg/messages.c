#include "common/msg/messages.h"

#include "qa/unit/unit.h"

START_TEST(only_messages_have_names_and_codecs)
{
	ck_assert_str_eq(message_name(MSG_OSD_OP), "osd_op");
	ck_assert_uint_eq(message_codec(MSG_OSD_OP)->size, sizeof(osd_op_t));
	ck_assert_ptr_null(message_codec(MSG_GROUP_MON));
	ck_assert_ptr_null(message_codec(MSG_TYPES));
	ck_assert_ptr_null(message_name(UINT32_MAX));
}
END_TEST

START_TEST(pg_states_are_joined_by_plus_signs)
{
	char text[PG_STATE_TEXT_SIZE];

	ck_assert_str_eq(pg_state_format(0, text), "unknown");
	ck_assert_str_eq(pg_state_format(PG_STATE_ACTIVE | PG_STATE_CLEAN, text), "active+clean");
	ck_assert_ptr_nonnull(strstr(pg_state_format(UINT32_MAX, text), "+laggy+wait"));
}
END_TEST

UNIT_MAIN(only_messages_have_names_and_codecs, pg_states_are_joined_by_plus_signs)
