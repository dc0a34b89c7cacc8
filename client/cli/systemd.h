/*
 * A host whose daemons are systemd's units, and run as their own user. Each function prints why it
 * failed and returns an exit status.
 */
#pragma once

#include "client/cli/local.h"

#define SYSTEM_DATA_DIR "/var/lib/tenure"
#define SYSTEM_USER "tenure"

/* That this is root, and that the packages have made the user. It makes the folder of stores. */
int systemd_check(void);
/* `verb` is stop, or enable or disable, which also start and stop. */
int systemd_run(const char *verb, const struct local_daemon *daemon);
/* Makes the daemons' user the owner. It follows no link at the end of the path. */
int systemd_hand_over(const char *path);
/* Lets an OSD's unit use a device, or a folder outside its own, after every boot. */
int systemd_allow_store(const struct local_daemon *daemon, const char *path, bool is_device);
void systemd_forget_store(const struct local_daemon *daemon);
