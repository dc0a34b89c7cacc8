# The client library links `io`, so what needs liburing or RocksDB is kept apart in `io_daemon`.
set(daemon_sources affinity.c daemon.c daemon_loop.c disk.c fault_injector.c rocksdb.c uring.c
                   workers.c)
tenure_folder(io USES base Threads::Threads EXCEPT ${daemon_sources})

add_library(io_daemon STATIC ${daemon_sources})
target_link_libraries(io_daemon PUBLIC io PRIVATE PkgConfig::uring ${ROCKSDB_LIBRARY})
