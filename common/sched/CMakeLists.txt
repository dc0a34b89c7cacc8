tenure_folder(sched USES map PkgConfig::expat m)
