#include "common/base/crc32c.h"

#include <isa-l/crc.h>

#include "common/base/util.h"

uint32_t crc32c(uint32_t crc, const void *data, size_t length)
{
	INVARIANT(length <= INT_MAX);
	return length ? ~crc32_iscsi((unsigned char *)data, (int)length, ~crc) : crc;
}
