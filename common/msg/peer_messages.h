/* Between OSDs. */
#pragma once

#include "common/msg/mutation.h"

#define PEER_MESSAGES(X)
