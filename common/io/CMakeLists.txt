tenure_folder(io USES base Threads::Threads)
