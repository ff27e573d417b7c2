git_sources = files('equip.c', 'guard.c', 'settings.c')
