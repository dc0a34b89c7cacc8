tenure_folder(ops USES pg store PkgConfig::xxhash)
