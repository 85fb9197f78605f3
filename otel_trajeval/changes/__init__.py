"""How two sets of runs differ. `compare` is the one implementation behind the command, the service and the gate."""
