/* Where a daemon's log goes: to a file that rotates, to the journal, or to standard error. */
#pragma once

#include "common/base/options.h"

int daemon_log_open(const struct options *options, struct error *error);
/* Takes up `log_level` and `log_max_size`. */
void daemon_log_configure(const struct options *options);
bool daemon_log_is_open(void);
bool daemon_log_is_stderr(void);
