tenure_folder(pg USES map)
