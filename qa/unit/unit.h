/* The main function of a libcheck program. */
#pragma once

#include <check.h>
#include <stdlib.h>

/* Runs each test `rounds` times, with the round in `_i`. The timeout only catches a hang. */
static inline int unit_run(const char *name, const TTest *const *tests, int count, int rounds)
{
	Suite *suite = suite_create(name);
	TCase *all = tcase_create("all");

	tcase_set_timeout(all, 120);
	for (int i = 0; i < count; i++)
		tcase_add_loop_test(all, tests[i], 0, rounds);
	suite_add_tcase(suite, all);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

#define UNIT_MAIN_ROUNDS(rounds, ...)                                                     \
	int main(void)                                                                    \
	{                                                                                 \
		const TTest *tests[] = { __VA_ARGS__ };                                   \
		return unit_run(__FILE__, tests, sizeof(tests) / sizeof(*tests), rounds); \
	}
#define UNIT_MAIN(...) UNIT_MAIN_ROUNDS(1, __VA_ARGS__)
