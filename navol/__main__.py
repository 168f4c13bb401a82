from importlib import import_module

import_module("navol.services.cli.main").main()
