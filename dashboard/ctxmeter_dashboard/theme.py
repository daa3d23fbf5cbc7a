OPTIONS: dict[str, object] = {}
