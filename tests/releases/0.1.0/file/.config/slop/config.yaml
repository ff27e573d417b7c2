providers:
  corp: {variable: CORP_KEY, hosts: ["llm.corp.test:443"]}
agents:
  own: {binary: sh}
