packages_sources = files('npmrc.c', 'packages.c', 'supply-chain.c')
