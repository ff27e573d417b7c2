packages_sources = files('command.c', 'inside.c', 'main.c', 'shell.c', 'uv-lock.c', 'uv.c')
