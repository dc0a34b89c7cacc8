tenure_folder(client USES map)
