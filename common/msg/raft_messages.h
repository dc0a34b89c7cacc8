/* Between monitors. */
#pragma once

#include "common/base/ids.h"

#define RAFT_MESSAGES(X)
