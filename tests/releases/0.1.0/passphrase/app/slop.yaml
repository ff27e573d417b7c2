projectName: named
projectEnv: {TRUSTED: indeed}
