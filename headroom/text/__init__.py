"""What a call and a result are: clients' tools, shell commands, envelopes and line numbers."""
