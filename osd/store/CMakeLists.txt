tenure_folder(store USES msg)
