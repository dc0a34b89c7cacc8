#include "common/base/options.h"

#include <sys/stat.h>

#include "qa/unit/scratch.h"
#include "qa/unit/unit.h"

static struct options options;
static struct error error;

static int read_as(const char *entity, const char *text)
{
	options_init(&options);
	scratch_write("a.conf", text);
	return options_read_file(&options, "a.conf", entity, &error);
}

static void expect_refusal(const char *text, const char *message)
{
	struct options untouched;

	options_init(&untouched);
	ck_assert_int_eq(read_as("osd.1", text), -EINVAL);
	assert_mentions(error.text, message);
	ck_assert_mem_eq(&options, &untouched, sizeof(options));
}

START_TEST(sizes_and_times_take_units_and_fractions)
{
	const char *bad[] = { "", "K", "-1", "1e3", "0x10", "1,5", "1.", "1 2", "1.5.2", "5x" };
	uint64_t value;

	ck_assert(!parse_size("1.5G", &value) && value == MIB(1536));
	ck_assert(!parse_size("64 kib", &value) && value == KIB(64));
	ck_assert(!parse_size("18446744073709551615", &value) && value == UINT64_MAX);
	ck_assert(!parse_time("2.5", &value) && value == MILLISECONDS(2500));
	ck_assert(!parse_time(".25ms", &value) && value == MICROSECONDS(250));
	ck_assert(!parse_time("10m", &value) && value == SECONDS(600));
	ck_assert_int_eq(parse_size("18446744073709551616", &value), -ERANGE);
	ck_assert_int_eq(parse_size("16384P", &value), -ERANGE);
	ck_assert_int_eq(parse_size("1.5", &value), -EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ck_assert_int_eq(parse_size(bad[i], &value), -EINVAL);
		ck_assert_int_eq(parse_time(bad[i], &value), -EINVAL);
	}
}
END_TEST

START_TEST(every_option_reads_back_as_a_value_that_sets_it)
{
	struct options again;
	option_text_t text;

	options_init(&options);
	memset(&again, 0, sizeof(again));
#define X(kind, name, ...)                                             \
	ck_assert(!options_get(&options, #name, text, sizeof(text)) && \
		  !options_set(&again, #name, text, NULL));
	OPTIONS(X)
#undef X
	ck_assert_mem_eq(&options, &again, offsetof(struct options, sources));
}
END_TEST

START_TEST(a_bad_value_or_name_says_what_would_be_right)
{
	char text[5];

	options_init(&options);
	ck_assert_int_eq(options_set(&options, "Read lease-interval", "1250ms", &error), 0);
	ck_assert_int_eq(options_set(&options, "read_lease_interval", "1ms", &error), -EINVAL);
	assert_mentions(error.text, "from 20ms to 60s, not '1ms'");
	ck_assert_int_eq(options_get(&options, "read_lease_interval", text, 4), -ENAMETOOLONG);
	ck_assert_int_eq(options_get(&options, "read_lease_interval", text, 5), 0);
	ck_assert_str_eq(text, "1.25");

	ck_assert_int_eq(options_set(&options, "ms_mode", "sec", &error), -EINVAL);
	assert_mentions(error.text, "one of secure|crc");
	ck_assert_int_eq(options_set(&options, "mon_hosts", "x", &error), -ENOENT);
	assert_mentions(error.text, "did you mean mon_host?");
	ck_assert_int_eq(options_set(&options, "colour", "x", &error), -ENOENT);
	ck_assert_str_eq(error.text, "unknown option 'colour'");
}
END_TEST

START_TEST(the_closest_section_wins_wherever_it_stands)
{
	const char *text = "[osd.1]\nrack = own\n[osd]\nrack = type\n[global]\nrack = all\n";

	scratch_enter();
	ck_assert(!read_as("osd.1", text) && !strcmp(options.rack, "own"));
	ck_assert(!read_as("osd.10", text) && !strcmp(options.rack, "type"));
	ck_assert(!read_as("mon.a", text) && !strcmp(options.rack, "all"));
}
END_TEST

START_TEST(a_file_means_the_same_however_it_was_typed_or_saved)
{
	const char *spellings[] = {
		"[global]\nrack = r 1\nms_mode = crc\n",
		"\xef\xbb\xbf[global]\r\nrack = r 1\r\nms_mode = crc\r\n",
		"[global]\rrack = r 1\rms_mode = crc",
		"  [ Global ]  # all\n\track=r 1 \n\n    ms mode\t= CRC\n",
		"[global]\n\u00a0rack\u00a0=\u00a0r\u00a01\nms_mode = crc\u00a0\n",
		"; a\n[global]\nrack = r 1 # b\n  # c\nms-mode = crc\t; d\n",
		"[global]\nrack = \"r 1\" ; b\nms_mode = 'crc'\n",
	};

	scratch_enter();
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		ck_assert_msg(read_as("osd.1", spellings[i]) == 0, "%s", error.text);
		ck_assert_str_eq(options.rack, "r 1");
		ck_assert_str_eq(options.ms_mode, "crc");
	}
	ck_assert_int_eq(read_as("osd.1", "[osd]\nrack = \"a #b ;c\"\nhost = a#b;c$$"), 0);
	ck_assert_str_eq(options.rack, "a #b ;c");
	ck_assert_str_eq(options.host, "a#b;c$");
}
END_TEST

START_TEST(long_lines_and_sections_are_never_cut)
{
	char text[30000], entity[64];

	scratch_enter();
	snprintf(entity, sizeof(entity), "client.%056d", 1);
	snprintf(text, sizeof(text), "#%020000d\n[%s]\nrack = %01023d\n[client.%056d]\nrack = no",
		 0, entity, 7, 2);
	ck_assert_int_eq(read_as(entity, text), 0);
	ck_assert_uint_eq(strlen(options.rack), 1023);

	snprintf(text, sizeof(text), "[osd]\nrack = %01024d", 7);
	expect_refusal(text, "a.conf:2: rack is longer than 1023 bytes");
	snprintf(text, sizeof(text), "[osd]\nrack = %020000d", 7);
	expect_refusal(text, "a.conf:2: the line is longer");
}
END_TEST

START_TEST(a_bad_file_is_named_with_its_line_and_changes_nothing)
{
	scratch_enter();
	expect_refusal("[osd]\nrack = a\r\n\r\nrakc = b", "a.conf:4: unknown option 'rakc'");
	expect_refusal("[osd]\nrack = a\n[mon]\nosd_size = x", "a.conf:4: osd_size must be");
	expect_refusal("[osd]\nrack\nhost = b", "a.conf:2: expected NAME = VALUE");
	expect_refusal("[osd\nrack = a", "a.conf:1: expected [SECTION]");
	expect_refusal("[osd] rack = a", "a.conf:1: expected [SECTION]");
	expect_refusal("[glboal]\nrack = a", "unknown section [glboal]");
	expect_refusal("rack = a", "a.conf:1: a setting comes before any [SECTION]");
	expect_refusal("[osd]\nrack = \"a", "not closed");
	expect_refusal("[osd]\nrack = \"a\" b", "after the closing quote");
	expect_refusal("[osd]\nrack = $directory", "cannot expand '$directory'");

	ck_assert_int_eq(file_replace("wide", bytes_of("\xff\xfe[\0o\0", 6), NULL), 0);
	ck_assert_int_eq(options_read_file(&options, "wide", "osd.1", &error), -EINVAL);
	assert_mentions(error.text, "wide is UTF-16 or binary");
	ck_assert_int_eq(options_read_file(&options, "absent", "osd.1", &error), -ENOENT);
	ck_assert_int_eq(options_read_file(&options, ".", "osd.1", &error), -EISDIR);
	ck_assert_int_eq(options_read_file(&options, "/dev/zero", "osd.1", &error), -EFBIG);
}
END_TEST

START_TEST(any_folder_works_through_dir)
{
	const char *root = scratch_enter(), *odd = "a b #c ;d $name \"e";
	char expected[2 * PATH_MAX];

	ck_assert(!mkdir(odd, 0700) && !chdir(odd));
	ck_assert_int_eq(read_as("osd.1", "[osd]\nlog_file = $dir/log/${name}x$name.log"), 0);
	snprintf(expected, sizeof(expected), "%s/%s/log/osd.1xosd.1.log", root, odd);
	ck_assert_str_eq(options.log_file, expected);
}
END_TEST

START_TEST(a_client_takes_what_it_can_use_of_a_file_for_ceph)
{
	scratch_enter();
	scratch_write("ceph.conf",
		      "[global]\r\n\tmon host = a, \\\r\n\t\tb\r\n\tauth_supported = cephx\r\n"
		      "\tosd recovery max active = 0\r\n\tlog file = /var/log/$cctid\r\n"
		      "[mds.a]\r\nkeyring = no\r\n"
		      "[client]\r\nkeyring = /k/$cluster.${type}_$id.keyring\r\n");
	options_init(&options);
	ck_assert_int_eq(options_read_file(&options, "ceph.conf", "client.web", &error), -EINVAL);
	assert_mentions(error.text, "ceph.conf:4: unknown option 'auth_supported'");
	ck_assert_int_eq(
		options_read_client_file(&options, "ceph.conf", "client.web", "west", &error), 0);
	ck_assert_str_eq(options.mon_host, "a, b");
	ck_assert_str_eq(options.keyring, "/k/west.client_web.keyring");

	scratch_write("ceph.conf", "[client]\nrados osd op timeout = soon");
	ck_assert_int_eq(
		options_read_client_file(&options, "ceph.conf", "client.web", "west", &error),
		-EINVAL);
}
END_TEST

UNIT_MAIN(a_client_takes_what_it_can_use_of_a_file_for_ceph,
	  sizes_and_times_take_units_and_fractions, every_option_reads_back_as_a_value_that_sets_it,
	  a_bad_value_or_name_says_what_would_be_right, the_closest_section_wins_wherever_it_stands,
	  a_file_means_the_same_however_it_was_typed_or_saved,
	  long_lines_and_sections_are_never_cut,
	  a_bad_file_is_named_with_its_line_and_changes_nothing, any_folder_works_through_dir)
