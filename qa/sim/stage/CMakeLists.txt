tenure_folder(stage USES sim mon osd)
target_sources(stage PRIVATE ../cluster/plain_handshake.c)
