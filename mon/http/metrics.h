/* The overview in Prometheus's text format. */
#pragma once

/* For free(). Without an overview, it says only that there is no quorum. */
char *metrics_format(const char *overview);
