"""The real agents, offline, against the stand-in. `.ci/install-agents DIR` installs them; set CTXMETER_AGENTS=DIR."""
