"""Reads MLSysOpsNodes and components on stdin, and prints MLSysOps' own verdict on each pair."""

import importlib
import importlib.util
import json
import logging
import sys

# The package's __init__ imports its whole agent, and all that the agent depends on.
spec = importlib.util.find_spec("mlsysops")
sys.modules["mlsysops"] = importlib.util.module_from_spec(spec)
matches = importlib.import_module("mlsysops.utilities").node_matches_requirements

logging.disable()
pairs = json.load(sys.stdin)
print(json.dumps([bool(matches(node, component)) for node, component in pairs]))
