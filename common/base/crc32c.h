#pragma once

#include <stddef.h>
#include <stdint.h>

/* Standard CRC32C. Start from 0, and pass a result back in to go on. */
uint32_t crc32c(uint32_t crc, const void *data, size_t length);
