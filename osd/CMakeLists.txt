tenure_folder(osd USES recovery)
